use warpglass::{Args, Stream};

fn host_memory(args: &mut Args<'_>) {
    args.push(vec![1.0f32]);
}

fn elements_with_invalid_values(stream: &Stream) {
    let _ = stream.zeros::<bool>(1);
}

fn main() {}
