import threading

worker: threading.local
instruction_set: str

def instruction_sets() -> list[str]: ...
