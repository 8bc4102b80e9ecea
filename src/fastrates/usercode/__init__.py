"""The user's classes: named as `file.py:Class` or `module:Class`, or handed over as live objects.

The user's files are read once, with all that they import from beside them, and that snapshot travels with the
job. So a worker runs the very text that the job's hash covers, even on another machine or after an edit. A
package from elsewhere is imported in place, and checked against its hash. A live object travels as a pickle.

What else the code reads is known only once it has run. So it runs in a session (`sessions`), which notes its
reads (`hooks`, `reads`) for the store to keep with the results (`tracking`).
"""
