"""The shared family tests cover every family."""

import re
from pathlib import Path

from tests.models.family import FamilyTests
from trapline.models.families import FAMILIES, SHIPPED_ARMS


def test_every_family_takes_the_shared_tests():
    sources = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    tested = re.findall(r'\(FamilyTests\):\s+arm = "([\w-]+)"', sources)
    assert {SHIPPED_ARMS[arm].family for arm in tested} == set(FAMILIES)


class TestDinov2(FamilyTests):
    arm = "dinov2"
    changes = {"epochs": 6}


class TestYolov8(FamilyTests):
    arm = "yolov8n"
    changes = {"epochs": 120}
