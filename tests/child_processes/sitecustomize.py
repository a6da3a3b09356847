"""Python runs this as each process of a test starts, because conftest.py puts this folder on PYTHONPATH."""

from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

spec = spec_from_file_location("seeding", Path(__file__).parents[1] / "seeding.py")
spec.loader.exec_module(seeding := module_from_spec(spec))
seeding.install()
