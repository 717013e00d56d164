"""What a reader does: import, draft, change a finding, sign, export.

The page, the HTTP API, the command line and the connections call these use cases, and each
leaves its own audit event. Only here do the engine and the store meet, and only the modules that
run the model load torch.
"""
