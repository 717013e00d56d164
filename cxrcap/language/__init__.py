"""Report text: sections, abbreviations, findings and the rules that a draft obeys."""
