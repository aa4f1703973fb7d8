import pytest

from recqual.builders.used_model import inventory
from recqual.core.config.family import PACKAGED_ZOO, family_folders, find_family, load_family
from recqual.core.config.workspace import Workspace
from recqual.core.errors import InputError

WD_DCN = PACKAGED_ZOO / "wd_dcn"
DECLARED = (WD_DCN / "model.toml").read_text()


def edited(tmp_path, old, new):
    assert old in DECLARED
    (tmp_path / "model.toml").write_text(DECLARED.replace(old, new, 1))
    return tmp_path


def test_wd_dcn_is_declared_at_its_production_size():
    family = load_family(WD_DCN)
    assert [(f.key, f.slots, f.buckets, f.dim) for f in family.features] == [
        ("g", 1, None, None),
        ("t", 139, 600_000, 12),
        ("w", 41, 600_000, 12),
        ("p", None, 262_145, 5),
    ]
    assert family.fill("usual") == {"g": (1, 1), "t": (49, 49), "w": (41, 41), "p": (8, 8)}
    assert family.fill("full")["t"] == (139, 139)
    declared = family.declaration
    first_layers = declared.contract.weights["SparseTensorDenseMatMul"]
    assert list(map(declared.shape, first_layers)) == [(1668, 400), (492, 400)]
    assert [row.count for row in inventory(family)] == ["1", "49 or 139 of 139", "41 of 41", "8"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("buckets = 600_000", "bukets = 600_000", r"features.t.bukets: unknown key.*`buckets`"),
        ("buckets = 600_000", "", "features.t: an id needs `buckets`"),
        ("dim = 12", "dim = 0", "features.t.dim: must be greater than 0"),
        ("slots = 139", "", 'features.t: layout "slots" needs `slots`'),
        ('layout = "slots"', "", "features.t: several slots need a `layout`"),
        ('type = "float"', 'type = "float"\ndim = 3', "features.g: a float has no table"),
        ('type = "float"', 'type = "string"\ndim = 3', "features.g: `dim` needs `buckets`"),
        ('type = "float"', "", "features.g.type: this key is required"),
        ("[features.g]", '[features."g;h"]', "a feature's key cannot"),
        ("dim = 5", 'dim = 5\ntable = "t"', "features.p: it shares the table `t`"),
        ("t = 49", "t = 140", "cases.usual.fill.t: 140 values do not fit in 139 slots"),
        ("t = 49", "x = 49", "cases.usual.fill.x: no such feature"),
        ("t = 49", "t = [9, 2]", "cases.usual.fill.t: must be a count"),
        ("w = 41, p = 8", "w = 41", "cases.usual.fill.p: `p` has no slots"),
        ("steps = 200", "stepz = 200", "training.stepz: unknown key.*`steps`"),
        ("t.slots * t.dim", "t.slots * q.dim", "contract.weights.*cannot evaluate"),
        ("t.slots * t.dim", "__import__('os')", "contract.weights.*cannot evaluate"),
        ("score = [-1, 1]", "score = [-1, 1.5]", "contract.outputs.score: must be a whole"),
        ("format = 1", "format = 2", "reads format 1, not 2"),
        ("seed = 2026", "seed = ", "not valid TOML.*line 3"),
    ],
)
def test_a_bad_declaration_names_the_file_and_the_key(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"model\.toml: .*{message}"):
        load_family(edited(tmp_path, old, new))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_declaration_saved_on_windows_loads(tmp_path, encoding):
    (tmp_path / "model.toml").write_bytes(DECLARED.replace("\n", "\r\n").encode(encoding))
    assert load_family(tmp_path).declaration == load_family(WD_DCN).declaration


def test_set_changes_values_and_the_contract_follows():
    changes = ["t.slots=60", "*.dim=4", "deep_widths=8,8,8", "seed=7", "training.fill.t=[1,9]"]
    family = load_family(WD_DCN, changes)
    declared = family.declaration
    assert declared.seed == 7
    assert [each.dim for each in family.features] == [None, 4, 4, 4]
    assert declared.shape(declared.contract.weights["SparseTensorDenseMatMul"][0]) == (240, 8)
    assert declared.fill(declared.training.fill)["t"] == (1, 9)
    assert [family.fill(case)["t"] for case in family.cases] == [(49, 49), (60, 60)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("buckets=9", r"could be any of features.t.buckets.*'\*.buckets'"),
        ("stepz=9", "Did you mean training.steps"),
        ("steps", "write KEY=VALUE"),
        ("steps=many", "--set steps=many: must be a valid integer"),
        ("deep_widths=wide", "must be a value like"),
        ("t.slots=9", "49 values do not fit in 9 slots"),
    ],
)
def test_a_bad_set_says_what_to_write(change, message):
    with pytest.raises(InputError, match=message):
        load_family(WD_DCN, [change])


def test_the_workspace_is_searched_first_and_needs_a_model_toml(tmp_path):
    for name in ("wd_dcn", "notes"):
        (tmp_path / "modelzoo" / name).mkdir(parents=True)
    workspace = Workspace(tmp_path)
    assert find_family(workspace, "wd_dcn") == WD_DCN
    (tmp_path / "modelzoo/wd_dcn/model.toml").touch()
    assert find_family(workspace, "wd_dcn") == tmp_path / "modelzoo/wd_dcn"
    assert "notes" not in family_folders(workspace)


@pytest.mark.parametrize("value", ["true", "false"])
def test_a_stored_family_with_the_key_reach_opens(tmp_path, value):
    declared = f"cases.usual = {{}}\ncontract = {{ reach = {value}, batch = 7 }}"
    (tmp_path / "model.toml").write_text(f'features.x.type = "float"\n{declared}')
    assert load_family(tmp_path).declaration.contract.batch == 7
