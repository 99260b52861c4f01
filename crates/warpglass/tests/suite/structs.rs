//! Rust structs against C++ structs.

use warpglass::ErrorKind::TypeMismatch;
use warpglass::{Args, DevicePtr, DeviceType};

use crate::support::{kernel, once, open, refused};

const PARAMS: &str =
    "struct alignas(16) Params { float gain; float bias; double offset; short tag; };
__global__ void apply(double* out, unsigned n, Params p) {
    out[0] = n; out[1] = p.gain; out[2] = p.bias; out[3] = p.offset; out[4] = p.tag;
}";

/// Declares a struct and gives its default value.
macro_rules! value {
    ($(#[$repr:meta])? { $($field:ident: $ty:ty),* }) => {{
        #[derive(Clone, Copy, Default, DeviceType)]
        #[repr(C)]
        $(#[$repr])?
        struct Params { $($field: $ty),* }
        Params::default()
    }};
}

#[test]
fn a_16_aligned_struct_after_a_u32_arrives_intact() {
    #[derive(Clone, Copy, DeviceType)]
    #[repr(C, align(16))]
    struct Params {
        gain: f32,
        bias: f32,
        offset: f64,
        #[warpglass(name = "tag")]
        label: i16,
    }
    let (device, stream) = open();
    let (apply, params) =
        (kernel(&device, PARAMS), Params { gain: 2., bias: 3., offset: 4., label: 5 });
    let (mut fixed, mut built) = (stream.zeros::<f64>(5).unwrap(), stream.zeros::<f64>(5).unwrap());
    once(&stream, &apply, (&mut fixed, 1u32, params)).unwrap();
    once(&stream, &apply, Args::new().push(&mut built).push(1u32).push(params)).unwrap();
    assert_eq!(stream.download(&fixed).unwrap(), [1., 2., 3., 4., 5.]);
    assert_eq!(stream.download(&built).unwrap(), [1., 2., 3., 4., 5.]);
}

#[test]
fn a_struct_that_differs_is_refused_naming_the_field() {
    let (device, stream) = open();
    let (apply, mut out) = (kernel(&device, PARAMS), stream.zeros::<f64>(5).unwrap());
    macro_rules! check {
        ($value:expr, $complaint:literal) => {
            let result = once(&stream, &apply, (&mut out, 1u32, $value));
            refused(result, TypeMismatch, &["argument 3", $complaint]);
        };
    }
    check!(
        value!(#[repr(align(16))] { bias: f32, gain: f32, offset: f64, tag: i16 }),
        "field `bias` is at byte 0 in Rust and at byte 4 in C++"
    );
    check!(
        value!(#[repr(align(16))] { gain: f32, bias: i32, offset: f64, tag: i16 }),
        "field `bias` is `i32` in Rust and `float` in C++"
    );
    check!(
        value!(#[repr(align(16))] { gain: f32, new: f32, offset: f64, tag: i16 }),
        "field `new` is not in C++'s `Params`"
    );
    check!(
        value!({ gain: f32, bias: f32, offset: f64, tag: i16 }),
        "has 24 bytes in Rust, and `Params` has 32 in C++, aligned to 16"
    );
    // The size and every offset agree here; the missing field hides in Rust's padding.
    check!(
        value!(#[repr(align(16))] { gain: f32, offset: f64, tag: i16 }),
        "C++'s `Params` has a field that `Params` lacks"
    );
    check!([0u8; 32], "`#[derive(DeviceType)]`");
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(C)]
struct Pair<T> {
    key: u8,
    values: [T; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(transparent)]
struct Metres(f32);

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(C)]
struct Node<T> {
    pair: Pair<T>,
    next: DevicePtr<Node<T>>,
}

#[test]
fn nested_generic_and_linked_structs_are_compared_all_the_way_down() {
    let source = "template <class T> struct Pair { unsigned char key; T values[2]; };
        struct Node { Pair<float> pair; const Node* __restrict__ next; };
        __global__ void sum(Node* list) {
            for (const Node* n = list->next; n; n = n->next) list->pair.values[0] += n->pair.values[1];
        }";
    let (device, stream) = open();
    let sum = kernel(&device, source);
    let node = |a, b, next| Node { pair: Pair { key: 9, values: [Metres(a), Metres(b)] }, next };
    let tail = stream.upload(&[node(0., 20., DevicePtr::NULL)]).unwrap();
    let link = unsafe { tail.as_slice().device_ptr() };
    let mut head = stream.upload(&[node(1., 2., link)]).unwrap();
    once(&stream, &sum, Args::new().push(&mut head).depend_on(&tail)).unwrap();
    assert_eq!(stream.download(&head).unwrap(), [node(21., 2., link)]);

    let mut wrong = stream.zeros::<Node<u32>>(1).unwrap();
    let complaint = "field `pair.values` is `[u32; 2]` in Rust and `float[2]` in C++";
    refused(once(&stream, &sum, (&mut wrong,)), TypeMismatch, &[complaint]);
}

#[test]
fn a_field_that_cannot_be_reached_is_named() {
    let (device, stream) = open();
    for members in ["int a; int b : 7;", "int a; private: int b;"] {
        let k = kernel(&device, format!("struct S {{ {members} }}; __global__ void k(S s) {{}}"));
        let result = once(&stream, &k, (value!({ a: i32, b: i32 }),));
        refused(result, TypeMismatch, &["field `b`", "private or a bit-field"]);
    }
}

#[test]
fn the_users_macros_do_not_disturb_the_check() {
    let source = "#define T 1\n#define N 2\n#define type 3\n#define value 4\n#define probe 5
        typedef struct { int a; float b; } Anonymous;
        __global__ void k(Anonymous s) {} // no newline follows \\";
    let (device, stream) = open();
    let k = kernel(&device, format!("{source}\n"));
    once(&stream, &k, (value!({ a: i32, b: f32 }),)).unwrap();
    refused(once(&stream, &k, (value!({ b: f32, a: i32 }),)), TypeMismatch, &["field `b`"]);
}
