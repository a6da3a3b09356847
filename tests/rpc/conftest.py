from tests.store.conftest import folder, store

__all__ = ["folder", "store"]
