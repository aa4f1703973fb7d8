from pathlib import Path

import pytest


@pytest.fixture
def real_graphs():
    folder = Path(__file__).resolve().parents[3] / "shared" / "data" / "graphs"
    if not folder.is_dir():
        pytest.skip("the sra_benchmark exports are not beside the checkout")
    return folder
