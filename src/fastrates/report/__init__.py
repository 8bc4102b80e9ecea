"""Tables, figures and the page, all drawn from the dataset."""
