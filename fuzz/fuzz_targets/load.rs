//! Any text loads or is refused, and each kernel of a module that loads is lowered or refused.

#![no_main]

use warpglass_vm::{Config, Gpu, Silent};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let gpu = Gpu::new(Config::default(), Silent);
    let errors = match gpu.load_module(text) {
        Ok(module) => {
            let refusals =
                module.kernels().iter().filter_map(|kernel| kernel.prepare().err()).collect();
            gpu.unload_module(&module);
            refusals
        }
        Err(error) => vec![error],
    };
    assert!(gpu.allocations().is_empty());
    for finding in errors.iter().flat_map(|error| &error.findings) {
        assert!(
            finding
                .to_string()
                .chars()
                .all(|shown| matches!(shown, '\n' | '\t') || !shown.is_control())
        );
    }
});
