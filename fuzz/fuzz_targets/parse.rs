//! Any text parses, to a module whose indices are valid, or is refused at one of its lines.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    match warpglass_ptx::parse(text) {
        Ok(module) => {
            assert!(module.undefined().len() <= module.functions.len() + module.variables.len());
            for function in &module.functions {
                assert_eq!(function.parameter_layout().len(), function.parameters.len());
                let Some(body) = &function.body else { continue };
                assert!(body.labels.iter().all(|&at| at <= body.instructions.len()));
                assert!(body.tables.iter().flatten().all(|&label| label < body.labels.len()));
                for instruction in &body.instructions {
                    let chain = module.inline_chain(instruction.location);
                    assert!(chain.take(1 << 20).count() <= module.locations.len());
                }
            }
            for variable in &module.variables {
                assert!(variable.align.is_power_of_two());
                assert!(variable.initializer.len() as u64 <= variable.size);
                for relocation in &variable.relocations {
                    assert!(relocation.offset + relocation.bytes.len() as u64 <= variable.size);
                }
            }
        }
        Err(error) => assert!((1..=text.split('\n').count()).contains(&(error.line as usize))),
    }
});
