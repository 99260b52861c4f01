//! `__constant__` and `__device__` variables.

use warpglass::DeviceType;
use warpglass::ErrorKind::{NotFound, TypeMismatch};

use crate::support::{once, open, refused, with_pause};

#[test]
fn a_lone_constant_array_is_ten_floats_and_nothing_else() {
    let (device, stream) = open();
    let module = device.compile("__constant__ float arr[10];").unwrap();
    let arr = module.global::<[f32; 10]>("arr").unwrap();
    assert_eq!(arr.get(&stream).unwrap(), [0.; 10]);
    let values = std::array::from_fn(|i| i as f32 + 0.5);
    arr.set(&stream, &values).unwrap();
    assert_eq!(arr.get(&stream).unwrap(), values);

    let theirs = "`arr` is `float[10]` (40 bytes)";
    refused(module.global::<[f32; 20]>("arr"), TypeMismatch, &[theirs, "`[f32; 20]` (80 bytes)"]);
    refused(module.global::<[f64; 10]>("arr"), TypeMismatch, &[theirs, "`[f64; 10]` (80 bytes)"]);
    refused(module.global::<[i32; 10]>("arr"), TypeMismatch, &["use `global::<[f32; 10]>`"]);
    refused(module.global::<[[f32; 5]; 2]>("arr"), TypeMismatch, &[theirs]);
    refused(module.global::<f32>("arr"), TypeMismatch, &[theirs]);
    refused(module.global::<f32>("array"), NotFound, &["no variable `array`; it has `arr`"]);
}

#[test]
fn kernels_and_the_host_share_variables() {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
    #[repr(C)]
    struct Line {
        slope: i32,
        intercept: i64,
    }
    let source = "struct Line { int slope; long long intercept; };
        namespace fit { __constant__ Line line; }
        __device__ long long grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
        extern __device__ const int version = 3;
        __device__ struct { int x; } nameless;
        __global__ void k() {
            static int calls;
            grid[1][2] = grid[1][2] * fit::line.slope + fit::line.intercept + calls++;
        }";
    let (device, stream) = open();
    let module = device.compile(source).unwrap();
    let line = module.global::<Line>("fit::line").unwrap();
    let (grid, k) = (module.global::<[[i64; 3]; 2]>("grid").unwrap(), module.kernel("k").unwrap());
    let version = module.global::<i32>("version").unwrap();
    drop(module);

    line.set(&stream, &Line { slope: 10, intercept: 7 }).unwrap();
    once(&stream, &k, ()).unwrap();
    assert_eq!(grid.get(&stream).unwrap(), [[1, 2, 3], [4, 5, 67]]);
    assert_eq!(version.get(&stream).unwrap(), 3);
    refused(version.set(&stream, &4), TypeMismatch, &["`version` is `const`"]);
}

#[test]
fn variables_are_ordered_against_launches_on_other_streams() {
    let source = with_pause!(
        "__constant__ int input; __device__ int output;
        __global__ void k() { pause(); output = input; }"
    );
    let (device, stream) = open();
    let (module, other) = (device.compile(source).unwrap(), device.new_stream().unwrap());
    let [input, output] = ["input", "output"].map(|name| module.global::<i32>(name).unwrap());
    input.set(&other, &1).unwrap();
    once(&stream, &module.kernel("k").unwrap(), ()).unwrap();
    input.set(&other, &2).unwrap();
    assert_eq!(output.get(&other).unwrap(), 1);
}

#[test]
fn each_load_of_a_source_has_its_own_variables() {
    let (device, stream) = open();
    let load = || device.compile("__device__ int n = 5;").unwrap().global::<i32>("n").unwrap();
    let (one, two) = (load(), load());
    one.set(&stream, &6).unwrap();
    assert_eq!((one.get(&stream).unwrap(), two.get(&stream).unwrap()), (6, 5));
}
