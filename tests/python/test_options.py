"""Options, by each of their spellings."""

import pytest

import polykern as pk

SHOW = "import polykern as pk; print(getattr(pk.getoptions(), 'grcuda.{}'))"


def test_unknown_name_lists_the_options():
    with pytest.raises(ValueError, match="no option 'executon'.*backend, execution"):
        pk.Context(executon="sync")


def test_unknown_value_lists_the_values():
    with pytest.raises(ValueError, match="'fast' is no value for execution.*async, sync"):
        pk.Context(execution="fast")


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("devices", 0, "1 to 8, or all"),
        ("devices", 9, "1 to 8, or all"),
        ("data_threshold", 1.5, "from 0 to 1"),
        ("data_threshold", "0,5", "from 0 to 1"),
        ("memory_limit", "-1", "memory_limit"),
    ],
)
def test_a_number_out_of_range_says_what_it_takes(name, value, hint):
    with pytest.raises(ValueError, match=hint):
        pk.Context(**{name: value})


def test_environment_sets_an_option_and_is_checked(run_python):
    show = SHOW.format("ExecutionPolicy")
    assert run_python("-c", show, env={"POLYKERN_EXECUTION": "sync"}).stdout == "sync\n"
    refused = run_python("-c", show, env={"POLYKERN_EXECUTION": "slow"})
    assert "'slow' is no value for POLYKERN_EXECUTION" in refused.stderr


@pytest.mark.parametrize(
    ("flag", "name", "value", "warning"),
    [
        ("--execution=async", "ExecutionPolicy", "async", ""),
        ("--grcuda.DependencyPolicy=no-const", "DependencyPolicy", "no-const", ""),
        ("--grcuda.DependencyPolicy=odd", "DependencyPolicy", "with-const", "Using with-const"),
        (
            "--grcuda.RetrieveParentStreamPolicy=multigpu-disjoint",
            "RetrieveParentStreamPolicy",
            "multigpu-disjoint",
            "",
        ),
        ("--grcuda.InputPrefetch", "ExecutionPolicy", "sync", ""),
        ("--grcuda.NumberOfGPUs=-4", "NumberOfGPUs", "1", ""),
        ("--grcuda.NumberOfGPUs=many", "NumberOfGPUs", "1", "whole number, not 'many'"),
        ("--grcuda.DataThreshold=.25", "DataThreshold", "0.25", ""),
        ("--grcuda.BandwidthMatrix=nowhere.csv", "BandwidthMatrix", "", "ignoring BandwidthMatrix"),
        ("--grcuda.TensorRTEnabled=true", "ExecutionPolicy", "sync", "ignoring grcuda.TensorRT"),
    ],
)
def test_flags_outrank_the_environment_and_grcuda_ones_only_warn(
    run_python, tmp_path, flag, name, value, warning
):
    script = tmp_path / "show.py"
    script.write_text(SHOW.format(name))
    result = run_python("-m", "polykern", flag, script, env={"POLYKERN_EXECUTION": "sync"})
    assert result.stdout == f"{value}\n"
    assert warning in result.stderr if warning else not result.stderr


def test_auto_says_once_that_it_took_the_cpu(run_python):
    code = "import polykern as pk; pk.Context(); print(pk.Context().backend)"
    result = run_python("-c", code, env={"POLYKERN_BACKEND": "auto", "CUDA_VISIBLE_DEVICES": ""})
    assert result.stdout == "cpu\n"
    assert result.stderr.count("no GPU was found") == 1
