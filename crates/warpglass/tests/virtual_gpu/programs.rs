//! CUDA C++ programs that check their own results.
//!
//! A comment `// launch KERNEL BLOCKS THREADS [cooperative]` launches a kernel, in order with the
//! others. Each gets the same zeroed `int* memory` and 4 KiB of dynamic shared memory.

use warpglass::{Device, LaunchConfig, Source};

const PRELUDE: &str = "__device__ unsigned expectations;
#define EXPECT(condition) do { assert(condition); expectations = 1; } while (0)";

fn run(name: &str, text: &str, options: &[&str]) -> warpglass::Result<()> {
    let device = Device::new()?;
    let source = Source::new(text).name(name).header("expect.h", PRELUDE);
    let module =
        device.compile(options.iter().fold(source, |source, option| source.option(*option)))?;
    let stream = device.new_stream()?;
    let mut memory = stream.zeros::<i32>(1 << 18)?;
    for line in text.lines().filter_map(|line| line.strip_prefix("// launch ")) {
        let [kernel, blocks, threads, rest @ ..] = &line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let config =
            LaunchConfig::new(blocks.parse::<u32>().unwrap(), threads.parse::<u32>().unwrap())
                .shared_bytes(4096);
        let config = if rest == ["cooperative"] { config.cooperative() } else { config };
        // SAFETY: no program uses more memory than that.
        unsafe { stream.launch(&module.kernel(kernel)?, config, (&mut memory,)) }?;
    }
    assert_eq!(module.global::<u32>("expectations")?.get(&stream)?, 1, "{name} checked nothing");
    Ok(())
}

macro_rules! programs {
    ($($name:ident: $($options:expr),+;)*) => {$(
        #[test]
        fn $name() -> warpglass::Result<()> {
            let text = include_str!(concat!("programs/", stringify!($name), ".cu"));
            $(run(concat!(stringify!($name), ".cu"), text, $options)?;)+
            Ok(())
        }
    )*};
}

programs! {
    allocation: &[], &["-G"];
    calls: &[], &["-G"];
    divergence: &[], &["-G"];
    waiting: &[], &["-G"];
    groups: &[];
    tensor: &[];
    timeouts: &[];
    cub: &[];
    mathematics: &["--device-int128"], &["--device-int128", "--ftz=true"];
}
