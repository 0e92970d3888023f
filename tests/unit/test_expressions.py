"""The expression language: what holds, what is undecided, and what is refused on loading."""

import pytest

from kit.project import ALGORITHM, key
from migrator.dbfiles.names import DbName
from migrator.dbfiles.records import Entry
from migrator.errors import InputError
from migrator.rules.expressions.compiler import compile_expression
from migrator.rules.expressions.facts import DbFacts, Facts, MissingFact, Undecided
from migrator.rules.expressions.vocabulary import KEYLESS_NAMES, NAMES

KEY = "6-128-64-3x1-512-256-128-4-1x0-2x2-1x1-0-NHWC-NHWC-NHWC-BF16-W_g2"


def value(source, key=KEY, config="bwd,nhwc,32,118[2]", measured=f"0.5,64,{ALGORITHM}", lets=()):
    named = {}
    for name, text in lets:
        named[name] = compile_expression(text, named).memoised()
    facts = Facts(
        DbFacts(DbName("gfx950100", "gfx950", 256)),
        key,
        Entry("A", measured),
        lambda: ("A", "B"),
        lambda: config,
    )
    return compile_expression(source, named).evaluate(facts)


@pytest.mark.parametrize(
    "source",
    [
        "direction == 'W' and dtype == 'BF16' and layout == 'NHWC' and rank == 2 and groups == 2",
        "(n, c, k, in_channels, out_channels) == (4, 512, 6, 6, 512)",
        "x_size == (256, 128) and y_size == (128, 64) and filter == (3, 1)",
        "pad == (1, 0) and stride[-1] == 2 and dilation[0] == 1",
        "x_elements == max_elements == 2**26 and w_elements == 4608 and y_elements == 196608",
        "x_bytes == max_bytes == 1 << 27 and w_bytes == 9216 and y_bytes == 393216",
        "INT_MAX == 2**31 - 1 and UINT_MAX == 2 * INT_MAX + 1",
        "solver == 'A' and time < 0.6 and workspace == 64 and 'Direct' in algorithm",
        "'B' in line_solvers and 'C' not in line_solvers and 'nhwc' in config",
        "config_field(1) == 'nhwc' and config_field(2) * 2 == 64 and config_field(-1) == 118",
        "arch == 'gfx950' and cu == 256 and split_k == 1",
        "min(filter) == 1 and max(n, 2, 9) == 9 and prod(filter) == 3 and abs(-n) == +4",
        "bit_length(c) == 10 and trailing_zeros(k * 4) == 3 and trailing_zeros(n - 4) == 0",
        "c // 5 == 102 and c % 5 == 2 and (1 if n > 4 else 2) == 2 and not n > 4",
        "0 < n < 5 and direction in 'BW' and dtype in ['FP16', 'BF16']",
        "filter in ((1, 1), (3, 1))",
        "n == 3 or\n    n == 4  # spans lines",
        "config and groups % 3",
        "dtype != 'INT8INT8FP32' and (filter if n > 1 else pad)[0] == 3",
    ],
)
def test_it_holds(source):
    assert value(source) is True


@pytest.mark.parametrize(
    ("config", "split_k"), [("X<1>", 1), ("", 1), ("X<1>+8", 8), ("X<a+b>+-1", -1)]
)
def test_split_k_is_the_last_suffix(config, split_k):
    assert value("split_k", config=config) == split_k


@pytest.mark.parametrize(("n", "matches"), [(140, False), (141, True)])
def test_the_element_limit_is_exact(n, matches):
    assert value("max_elements > INT_MAX", key=key(n)) is matches


@pytest.mark.parametrize(
    ("source", "facts", "reason"),
    [
        ("n > 1", {"key": "nonsense"}, "malformed key"),
        ("max_bytes > 1", {"key": f"{KEY}_new"}, "unknown key suffix"),
        ("config == ''", {"key": f"{KEY}_new"}, "unknown key suffix"),
        ("split_k > 1", {"config": "X+auto"}, "split-K"),
        ("config_field(9) > 1", {}, "no such field"),
        ("config_field(0) > 1", {}, "text compared"),
        ("config_field(0) * 10**12 == 1", {}, "text where a number"),
        ("filter[2] == 1", {}, "out of range"),
        ("c // (n - 4) > 1", {}, "division by zero"),
        ("n ** c > 1", {}, "exponent"),
        ("c ** 200 > 1", {}, "beyond 256 bits"),
        ("time > 1", {"measured": "nan,0,x"}, "unreadable time"),
        ("workspace > 1", {"measured": "fast"}, "unreadable workspace"),
        ("n > 1 and time > 1", {"measured": "fast"}, "unreadable time"),
    ],
)
def test_it_is_undecided(source, facts, reason):
    with pytest.raises(Undecided, match=reason):
        value(source, **facts)


def test_an_undecided_part_matters_only_if_the_rest_leaves_it_open():
    assert value("n > 1 and solver == 'Z'", key="nonsense") is False
    assert value("n > 1 or solver == 'A'", key="nonsense") is True
    with pytest.raises(MissingFact, match=r"memory_bytes under \[db.gfx950100\]"):
        value("n > 1 and workspace > memory_bytes", key="nonsense")


def test_chained_names_take_linear_time():
    lets = [("a0", "n"), *((f"a{i + 1}", f"a{i} + a{i}") for i in range(45))]
    assert value("a45", lets=lets) == 4 << 45
    with pytest.raises(Undecided):
        value("a45", lets=lets, key="nonsense")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("dtype == 'fp16'", "never 'fp16'.*Did you mean 'FP16'"),
        ("direction == 'wrw'", "never 'wrw'"),
        ("'wrw' != direction", "never 'wrw'"),
        ("direction in ('F', 'bwd')", "never 'bwd'"),
        ("direction in 'fb'", "never 'fb'"),
        ("'fp' in dtype", "never holds 'fp'"),
        ("layout == 'NHWC-NHWC-NHWC'", "never"),
        ("arch == 'MI300X'", "never"),
        ("rank == 4", "never 4"),
        ("rank > 3", "never > 3"),
        ("0 > n", "never < 0"),
        ("n == '4'", "never equals text"),
        ("filter == 3", "never equals a number"),
        ("filter == (1,)", "never"),
        ("filter > (1, 1)", "only numbers have an order"),
        ("3 in line_solvers", "never equals"),
        ("n in 4", "never in"),
        ("n in ()", "empty tuple"),
        ("INT_MAX < 0", "never hold"),
        ("dtype == 'FP16' or 'BF16'", "not a condition"),
        ("filter[3] == 1", "out of range"),
        ("n[0] == 1", "only a tuple"),
        ("max_element > 1", "Did you mean 'max_elements'"),
        ("dtype == QQQQ", "quote it"),
        ("len(filter) == 2", "unknown function"),
        ("max(n) > 1", "tuple of numbers"),
        ("max(line_solvers) > 1", "tuple of numbers"),
        ("abs(n, n) > 1", "one number"),
        ("n = 4", "not a valid expression"),
        ("n > 1) or (n > 2", "not a valid expression"),
        ("n\0", "not a valid expression"),
        (" ", "empty"),
        ("n / 2 > 1", "not allowed"),
        ("n is 4", "not allowed"),
        ("n == None", "not allowed"),
        ("config.startswith('x')", "not allowed"),
        ("__import__('os').system('true')", "not allowed"),
        ("().__class__", "not allowed"),
        ("[x for x in filter]", "not allowed"),
        ("(lambda: 1)()", "not allowed"),
        ("f'{n}'", "not allowed"),
        ("(y := 1)", "not allowed"),
        ("max(*filter)", "not allowed"),
        ("filter[0:1]", "not allowed"),
        ("9**9**9 > n", "exponent"),
        ("1 << 10**9 > n", "exponent"),
        ("'x' * 10**12 == config", "a number is needed"),
        ("filter * 10**12 == filter", "a number is needed"),
        ("'%9999999999d' % n == config", "a number is needed"),
        ("n > " + "9" * 100, "beyond 256 bits"),
        ("n > 1 // 0", "division by zero"),
        ("(((1,),),) == filter", "at most two deep"),
        ("(1, (1, 2)) == filter", "different depths"),
        ("n" + " + n" * 2000, "4,096 characters"),
        ("n" + " + n" * 60, "50 levels"),
        ("-" * 4000 + "n", "50 levels"),
        ("(" * 2000 + "n" + ")" * 2000, "50 levels"),
    ],
    ids=lambda text: repr(text[:30]),
)
def test_it_is_refused_when_loaded(source, message):
    with pytest.raises(InputError, match=message):
        compile_expression(source, {})


def test_depth_is_counted_through_names():
    with pytest.raises(InputError, match="50 levels"):
        value("a60", lets=[("a0", "n"), *((f"a{i + 1}", f"a{i} + 1") for i in range(60))])


@pytest.mark.parametrize("name", sorted(KEYLESS_NAMES))
def test_a_keyless_name_has_the_same_value_without_the_key(name):
    db = DbFacts(DbName("gfx950100", "gfx950", 256), 2**30)
    entry = Entry("A", f"0.5,64,{ALGORITHM}")
    evaluate = NAMES[name].evaluate
    assert evaluate(Facts(db, entry=entry)) == evaluate(Facts(db, KEY, entry))
