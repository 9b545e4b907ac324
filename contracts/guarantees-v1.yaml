metadata:
  kind: pattern
  version: 1.0.0
  description: What crux-contracts itself guarantees, each with a test that could show it false
  references: [docs/architecture.md]

proof_obligations:
  - {id: OWED, type: completeness, discharged_by: F-OWED,
     statement: Taking away a cell's only receipt or an earlier attempt always refuses the release}
  - {id: NOTHING, type: soundness, discharged_by: F-NOTHING,
     statement: A release that owes no cell never passes}
  - {id: GROWS, type: monotonicity, discharged_by: F-GROWS,
     statement: A new verb or flag is owed even if derive is skipped}
  - {id: RECOMPUTED, type: soundness, discharged_by: F-RECOMPUTED,
     statement: A stored verdict is never trusted}
  - {id: FRESH, type: soundness, discharged_by: F-FRESH,
     statement: A receipt stops counting when any of its inputs changes}
  - {id: FLAKY, type: safety, discharged_by: F-FLAKY,
     statement: A retry does not undo a failure of the same build}
  - {id: INERT, type: frame, discharged_by: F-INERT,
     statement: Checking runs nothing that a project names and opens no socket}
  - {id: ABLE-TO-FAIL, type: soundness, discharged_by: F-ABLE-TO-FAIL,
     statement: Removing any constraint of any shipped shape is noticed}
  - {id: IDEMPOTENT, type: idempotency, discharged_by: F-IDEMPOTENT,
     statement: derive changes no byte the second time and loses nothing that people wrote}
  - {id: DURABLE, type: safety, discharged_by: F-DURABLE,
     statement: Killing measure loses no finished receipt}
  - {id: TAGGED, type: safety, discharged_by: F-TAGGED,
     statement: A release tag on refused evidence cannot be pushed past the server hook}
  - {id: RULE, type: soundness, discharged_by: F-RULE,
     statement: A release passes only if every owed cell is fresh and GREEN or a known failure}

falsification_tests:
  - id: F-RULE
    prediction: After any edit of the receipts, a pass implies the rule as the test states it
    test: pytest tests/gate/test_decide.py::test_after_any_edit_of_the_receipts_pass_implies_the_rule
    if_fails: A pass means only that nobody reported a finding
  - id: F-OWED
    prediction: Each removal gives one error, which names the cell
    test: pytest tests/gate/test_receipts.py::test_order_of_lines_and_files_changes_no_verdict_and_any_removal_refuses
    if_fails: Absence is read as a pass
  - id: F-NOTHING
    prediction: The gate exits 1 with nothing-owed
    test: pytest tests/plan/test_owed.py::test_a_release_that_owes_nothing_never_passes
    if_fails: An empty contract releases anything
  - id: F-GROWS
    prediction: The gate names exactly the new cells
    test: pytest tests/gate/test_derived_cells.py::test_it_is_owed_even_if_derive_is_skipped
    if_fails: A verb ships unmeasured
  - id: F-RECOMPUTED
    prediction: A RED receipt edited to GREEN is refused twice over
    test: pytest tests/gate/test_receipts.py::test_a_stored_verdict_is_never_trusted
    if_fails: One edited word passes a wrong answer
  - id: F-FRESH
    prediction: The cell is stale, and the finding says what changed
    test: pytest tests/gate/test_receipts.py::test_a_receipt_is_stale_once_an_input_changes
    if_fails: Evidence of one build releases another
  - id: F-FLAKY
    prediction: The cell is FLAKY until the binary changes
    test: pytest tests/gate/test_receipts.py::test_a_flaky_subject_is_refused_until_its_binary_changes
    if_fails: Measuring until it passes gets a release
  - id: F-INERT
    prediction: No process but git starts, no socket opens and no file changes
    test: pytest tests/test_repository.py::test_checking_is_inert
    if_fails: Judging a stranger's commit runs their code
  - id: F-ABLE-TO-FAIL
    prediction: No mutant of a shape file survives
    test: pytest tests/gate/test_shape_mutations.py::test_removing_any_constraint_is_noticed
    if_fails: A rule can be lost in silence
  - id: F-IDEMPOTENT
    prediction: For every seed, the second run writes nothing and all comments and reasons remain
    test: pytest tests/manifests/test_properties.py::test_derive_is_idempotent_and_loses_no_human_text
    if_fails: The hook destroys people's work
  - id: F-DURABLE
    prediction: Every receipt written before the kill is still there, and the next run completes
    test: pytest tests/measure/test_faults.py::test_measure_killed_at_any_moment_loses_no_receipt_and_the_next_run_completes
    if_fails: A long run cannot be finished
  - id: F-TAGGED
    prediction: The push is rejected even with --no-verify
    test: pytest tests/release/test_hooks.py::test_the_server_holds_against_no_verify_and_against_code_in_the_commit
    if_fails: A release can go around the gate
