//! What safe code must not be able to say. `TRYBUILD=overwrite` blesses new messages.

#[test]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
