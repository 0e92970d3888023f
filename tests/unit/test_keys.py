"""Find keys, DB names, and the driver's command line for a key."""

from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit.project import key
from migrator.dbfiles.keys import find_keys_among, is_perf_key, parse_key
from migrator.dbfiles.names import parse_db_name, system_file, user_file
from migrator.dbfiles.size_bounds import size_bounds
from migrator.evidence.methods.numerics.driver import driver_arguments

SMALL = "4-8-8-3x3-6-8-8-2-1x1-1x1-1x1-0-NCHW"


@pytest.mark.parametrize(
    ("find_key", "perf_key"),
    [
        (
            "1000-13-13-1x1-512-13-13-16-0x0-1x1-1x1-0-NCHW-FP16-B",
            "2x1000x13x13x1x1x1x1x512x16x0x0x0x1x1x0x1x1x0x0x1xNCHWxFP16xB",
        ),
        (
            "1024-111-111-3x3-1024-56-56-1-1x1-2x2-1x1-0-NCHW-FP32-F_g32",
            "2x1024x111x111x1x3x3x1x1024x1x1x1x0x2x2x0x1x1x0x0x32xNCHWxFP32xF",
        ),
        (
            "1280-16-16-1x1-640-16-16-8-0x0-1x1-1x1-0-NHWC-NHWC-NHWC-FP32-B",
            "2x1280x16x16x1x1x1x1x640x8x0x0x0x1x1x0x1x1x0x0x1xNHWCxFP32xB",
        ),
        (
            "1-1-161-700-1x5x20-32-1-79-341-128-0x0x0-1x2x2-1x1x1-0-NCDHW-FP32-F",
            "3x1x161x700x1x5x20x1x32x128x0x0x0x2x2x1x1x1x1x0x1xNCDHWxFP32xF",
        ),
        (
            f"{SMALL}-FP32-F_g2_ciFP8_cwBF8_coFP8_cxTF32_det",
            "2x4x8x8x1x3x3x1x6x2x1x1x0x1x1x0x1x1x0x0x2xNCHWxFP32xFxTF32",
        ),
    ],
)
def test_a_find_key_gives_its_perf_key_and_can_be_found_from_it(find_key, perf_key):
    assert parse_key(find_key).perf_key() == perf_key
    assert is_perf_key(perf_key)
    strangers = [find_key.replace("-0-N", "-1-N"), f"{find_key}x".replace("_", "-"), "1", "x"]
    assert find_keys_among(sorted([find_key, find_key, *strangers]), perf_key) == (find_key,)


THREE_D = "4-8-8-8-3x3x3-6-8-8-8-2-1x1x1-1x1x1-1x1x1-0-NCDHW"
PLAIN_KEYS = [f"{SMALL}-FP32-F", f"{SMALL}-INT8INT8FP32-W_g2", f"{THREE_D}-FP16-B", key(71)]


@st.composite
def mistyped_key(draw):
    text = draw(st.sampled_from(PLAIN_KEYS))
    at = draw(st.integers(0, len(text)))
    lost = draw(st.integers(0, 3))
    typed = draw(st.sampled_from(["", "0", "99", "-", "-8", "x1", "_new", "_si_9-9-9-9"]))
    return text[:at] + typed + text[at + lost :]


@given(st.lists(st.sampled_from(PLAIN_KEYS) | mistyped_key(), min_size=2))
def test_no_size_exceeds_its_bound_and_an_unreadable_key_has_none_whatever_its_neighbour(keys):
    for find_key, bound in zip(keys, size_bounds(keys), strict=True):
        sizes = (problem := parse_key(find_key)) and problem.sizes()
        assert bound >= (max(sizes) if sizes else inf)


def test_the_bound_of_a_plain_key_is_close_to_its_largest_span():
    keys = [key(70), key(71), f"{THREE_D}-FP16-B"]
    for find_key, bound in zip(keys, size_bounds(keys), strict=True):
        assert bound < 1.5 * parse_key(find_key).sizes().max_bytes


@pytest.mark.parametrize("direction", "BW")
def test_the_first_tensor_of_a_backward_key_is_y(direction):
    problem = parse_key(f"6-128-128-1x1-512-256-256-128-0x0-2x2-1x1-0-NCHW-FP32-{direction}")
    assert (problem.c, problem.x_size) == (512, (256, 256))
    assert (problem.k, problem.y_size) == (6, (128, 128))
    assert (problem.sizes().x_elements, problem.sizes().y_elements) == (2**32, 6 * 128**3)
    assert problem.sizes().max_bytes == 16 * 2**30


def test_sizes_follow_groups_types_and_strides():
    assert parse_key(f"{SMALL}-FP16-F_g2").sizes()[:3] == (512, 108, 768)
    mixed = parse_key(f"{SMALL}-INT8INT8FP32-B").sizes()
    assert (mixed.y_bytes, mixed.w_bytes, mixed.x_bytes, mixed.max_bytes) == (512, 216, 3072, 3072)
    strided = parse_key(f"{SMALL}-FP16-F_si_1000-100-10-1_sw_72-18-6-2").sizes()
    assert strided[:3] == (1 + 1000 + 300 + 70 + 7, 1 + 360 + 54 + 12 + 4, 768)


def test_an_unknown_suffix_leaves_the_sizes_unknown():
    problem = parse_key(f"{key(1)}_g2_future")
    assert (problem.settings.groups, problem.sizes()) == (2, None)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "nonsense",
        "1024-4-14-14-1x1x1-2048-2-7-7-4-0x0-2x2x2-1x1x1-0-NCHW-FP32-F",
        "1024-4-14-14-1x1x1-2048-2-7-7-4-0x0x0-2x2x2-1x1x1-0-NCHW-FP32-F",
        "4-8-8-3x3-6-8-2-1x1-1x1-1x1-0-NCHW-FP16-F",
        "4-8-8-3x3-6-8-8-2-1x1x1-1x1x1-1x1x1-0-NCHW-FP16-F",
        f"0{SMALL}-FP16-F",
        f"{SMALL}-FP16-X",
        f"{SMALL}-FP16-F_si_1-2",
        f"{SMALL}-FP12-F",
        "9" * 5000 + f"{SMALL}-FP16-F",
    ],
)
def test_a_malformed_key_is_not_guessed_at(text):
    assert parse_key(text) is None


@pytest.mark.parametrize(
    ("base", "arch", "cu", "hip_count"),
    [
        ("gfx906_60", "gfx906", 60, 60),
        ("gfx90a6e", "gfx90a", 110, 110),
        ("gfx942130", "gfx942", 304, 304),
        ("gfx1030_36", "gfx1030", 72, 36),
        ("gfx110060", "gfx1100", 96, 48),
        ("gfx120140", "gfx1201", 64, 32),
        ("gfx1250100", "gfx1250", 256, 256),
        ("gfx1250", "gfx1250", None, None),
    ],
)
def test_a_base_name_gives_the_physical_cu_count(base, arch, cu, hip_count):
    name = parse_db_name(base)
    assert (name.arch, name.cu, name.hip_count) == (arch, cu, hip_count)


@pytest.mark.parametrize(
    "name",
    [
        "gfx942.kdb.bz2",
        "batchnorm_gfx942130.db.txt",
        "gfx942130.HIP.fusion.fdb.txt",
        "gfx942130.db.txt.bak",
        "gfxz.db",
    ],
)
def test_other_files_are_no_system_db(name):
    assert system_file(name) is None


def test_a_user_db_names_the_file_that_it_hides():
    assert user_file("gfx1100_48.HIP.3_4_0_037eb6dc4-dirty.ufdb.txt")[1] == "gfx1100_48.HIP.fdb.txt"
    assert user_file("gfx1030_36.HIP.3_1_0.udb.txt")[1] == "gfx1030_36.db.txt"


@pytest.mark.parametrize(
    ("find_key", "command"),
    [
        (
            "1000-13-13-1x1-512-13-13-16-0x0-1x1-1x1-0-NCHW-FP16-B",
            "convfp16 -n 16 -c 512 -H 13 -W 13 -k 1000 -y 1 -x 1 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 "
            "-m conv -g 1 -F 2 -t 1",
        ),
        (
            "2-9-161-700-3x5x20-32-7-79-341-128-0x0x0-1x2x2-1x1x1-0-NDHWC-NDHWC-NDHWC-FP32-F_g2",
            "conv -n 128 -c 2 -H 161 -W 700 -k 32 -y 5 -x 20 -p 0 -q 0 -u 2 -v 2 -l 1 -j 1 "
            "--spatial_dim 3 --in_d 9 --fil_d 3 --pad_d 0 --conv_stride_d 1 --dilation_d 1 "
            "--in_layout NDHWC --fil_layout NDHWC --out_layout NDHWC -m conv -g 2 -F 1 -t 1",
        ),
    ],
)
def test_the_driver_is_given_the_forward_convolution(find_key, command):
    assert " ".join(driver_arguments(find_key)) == command


@pytest.mark.parametrize(
    "find_key", ["x", f"{key(1)}_det", key(1, dtype="FP64"), key(1).replace("1024-162", "8-99", 1)]
)
def test_some_keys_have_no_driver_command(find_key):
    assert driver_arguments(find_key) is None
