"""Seeded synthetic people, each with a body and a gait of their own."""

from torchgait.mocap.synthetic.activities import ACTIVITIES
from torchgait.mocap.synthetic.people import Person, SyntheticRecording, recordings

__all__ = ["ACTIVITIES", "Person", "SyntheticRecording", "recordings"]
