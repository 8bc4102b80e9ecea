"""From a study to stored replicates: what is missing, its batches, and the processes that compute them."""
