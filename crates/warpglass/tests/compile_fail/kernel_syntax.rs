use warpglass::kernel::*;

#[kernel]
fn expressions(x: &mut [f32]) {
    let double = |a: f32| a * 2.0;
    let _ = "text";
    let _ = 'c';
    let _ = 0..4;
    let _ = &raw const x[0];
    let _ = async {};
    let _ = vec![1, 2];
    let _ = format!("{}", 1);
    let _ = include_bytes!("kernel_syntax.rs");
    let _ = x.iter().sum::<f32>();
    println!(concat!("a", "b"));
    let _ = const { 1 } as u64;
}

#[kernel]
fn loops(x: &[f32]) {
    for _ in 0.. {}
    for _ in x.chunks(2) {}
    #[unroll]
    while x.is_empty() {}
}

#[kernel]
fn statements(x: &[u32], pair: [u32; 2]) {
    fn helper() {}
    #[cfg(test)]
    let y = 1;
    let (a, b);
    let ([0, z] | [z, _]) = pair;
    if let [first, rest @ ..] = x {}
    Index3 { x: a, .. } = thread_idx();
}

#[device]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[device]
fn apply(f: u32) -> u32 {
    f(1)
}

macro_rules! doubled {
    ([] $($terms:tt)*) => {
        #[device]
        fn too_deep() -> u32 {
            0 $($terms)*
        }
    };
    ([$first:tt $($rest:tt)*] $($terms:tt)*) => {
        doubled!([$($rest)*] $($terms)* $($terms)*);
    };
}

doubled!([2 4 8 16 32 64 128 256] + 1);

fn main() {}
