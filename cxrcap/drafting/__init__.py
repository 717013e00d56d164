"""The steps of a draft: the gate, the calls, the text and its explanation."""
