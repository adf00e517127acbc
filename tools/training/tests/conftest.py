from tests.conftest import picture, pocket, seeded

__all__ = ["picture", "pocket", "seeded"]
