"""Classes that a study file names as `file.py:Class` or `module:Class`.

The user's files are read once, with all that they import from beside them, and that snapshot travels with the
job. So a worker runs the very text that the job's hash covers, even on another machine or after an edit. A
package from elsewhere is imported in place, and checked against its hash.
"""
