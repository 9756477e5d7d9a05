"""The shared family tests, on the sample that the session has prepared anyway."""

import pytest

from trapline import testing
from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures


class FamilyTests(testing.FamilyTests):
    @pytest.fixture(scope="class")
    @classmethod
    def labelled(cls, prepared):
        return Catalog.load(prepared.path("splits")).in_splits("train"), Pictures(prepared.path("catalog"))
