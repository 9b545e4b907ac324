import pytest

from crux_contracts.model.version_lines import stated_version, version_line


@pytest.mark.parametrize(
    ("output", "version"),
    [
        ("2.4.1", "2.4.1"),
        ("v2.4", "2.4"),
        ("tern, version 2.4.1.", "2.4.1"),
        ("tern/2.4.1 linux-x64 node-v22.1.0", "2.4.1"),
        ('{"version": "2.4.1"}', "2.4.1"),
        ("tern 2.4.1b2", "2.4.1b2"),
        ("tern 2.4.1rc1.dev3+g1a2b3c4", "2.4.1rc1.dev3"),
        ("tern 2.4.1.post1", "2.4.1.post1"),
        ("tern 2.4.1-rc.1+cu121", "2.4.1-rc.1"),
        ("tern v2.4.1-7-g1a2b3c4-dirty", "2.4.1-7-g1a2b3c4-dirty"),
        ("tern-2.4.1-aarch64-apple-darwin", "2.4.1"),
        ("tern_2.4.1_linux_amd64", "2.4.1"),
        ("tern-v2.4.1-beta.2-x86_64", "2.4.1-beta.2"),
        ("qwen2.5-runner 2.4.1", "2.4.1"),
        ("Engine (CUDA 12.4) 2.4.1", "2.4.1"),
        ("Python 3.12.1, Tern 2.4.1", "2.4.1"),
        ("CUDA 12.4 found\ntern 2.4.1", "2.4.1"),
        ("WARNING: driver 550.54 is old\nEngine 2.4.1", "2.4.1"),
        ("[2026-01-05T09:30:00.125Z] starting\n2.4.1", "2.4.1"),
        ("09:30:00.125 INFO tern 2.4.1", "2.4.1"),
        ("=== Tern ===\nVersion: 2.4.1\nCUDA version 12.4", "2.4.1"),
        ("tern build 9222\nbuilt with gcc 12.2.0", None),
        ("09:30:00.125 tern nightly", None),
        ("python3.11 tern 2.4.1", "2.4.1"),
        ("server-2.4.1", "2.4.1"),
    ],
)
def test_the_programs_own_version_is_read(output, version):
    assert stated_version(version_line(output, "tern"), "tern") == version


@pytest.mark.parametrize(
    ("file", "version"),
    [
        *((name, None) for name in ("python3.11", "python3.13t", "pypy3.10", "ruby3.1.2")),
        *(
            (name, None)
            for name in ("serve-qwen2.5.py", "serve-llama-3.1-8b.sh", "run_phi_3.5", "tern-qwen2.5")
        ),
        ("server-2.4.1", "2.4.1"),
        ("serve-llama-3.1_v2.4.1.sh", "2.4.1"),
        ("tern-2.4", "2.4"),
    ],
)
def test_a_file_name_does_not_state_the_number_of_a_model_or_an_interpreter(file, version):
    assert stated_version(file, "tern", is_file_name=True) == version
