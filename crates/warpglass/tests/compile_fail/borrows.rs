use warpglass::{Args, Buffer, Kernel, LaunchConfig, PinnedBuffer, Stream};

fn dropped_while_in_a_list(stream: &Stream, kernel: &Kernel, config: LaunchConfig, x: Buffer<f32>) {
    let mut args = Args::new();
    args.push(&x);
    drop(x);
    let _ = unsafe { stream.launch(kernel, config, &args) };
}

fn ended_before_the_launch(stream: &Stream, kernel: &Kernel, config: LaunchConfig) {
    let mut args = Args::new();
    for len in 1..3 {
        let x = stream.zeros::<f32>(len).unwrap();
        args.push(x.as_slice());
    }
    let _ = unsafe { stream.launch(kernel, config, &args) };
}

fn read_while_a_list_may_write(stream: &Stream, mut x: Buffer<f32>) {
    let mut args = Args::new();
    args.push(&mut x);
    let _ = stream.download(&x);
    drop(args);
}

fn copied_onto_itself(stream: &Stream, mut x: Buffer<f32>) {
    let _ = stream.copy(&x, &mut x);
}

fn written_while_the_host_reads(stream: &Stream, mut pinned: PinnedBuffer<f32>) {
    let view = pinned.read().unwrap();
    let _ = stream.fill(&mut pinned, 1.0);
    drop(view);
}

fn read_while_the_host_writes(stream: &Stream, mut pinned: PinnedBuffer<f32>, mut x: Buffer<f32>) {
    let mut view = pinned.write().unwrap();
    let _ = stream.copy(&pinned, &mut x);
    view[0] = 1.0;
}

fn main() {}
