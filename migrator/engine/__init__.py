"""What the verbs share: a DB in its context, the gate before a write, and the reports on both."""
