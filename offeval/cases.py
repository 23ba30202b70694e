from dataclasses import dataclass
@dataclass(frozen=True, slots=True)
class Message:
    role: str
    content: str
