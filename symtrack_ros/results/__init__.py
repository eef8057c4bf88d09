"""The data types that the stages output and exchange."""

from symtrack_ros.results.bodies import Bodies, Body, Posture
from symtrack_ros.results.hands import Hand, Hands, HandShape
from symtrack_ros.results.poses import DepthSource, Person, Skeletons, UpperBodies, UpperBody
from symtrack_ros.results.proposals import EMPTY_SCORE, Candidates, Proposals
from symtrack_ros.results.record import Record
from symtrack_ros.results.status import Status

__all__ = [
    "EMPTY_SCORE",
    "Bodies",
    "Body",
    "Candidates",
    "DepthSource",
    "Hand",
    "HandShape",
    "Hands",
    "Person",
    "Posture",
    "Proposals",
    "Record",
    "Skeletons",
    "Status",
    "UpperBodies",
    "UpperBody",
]
