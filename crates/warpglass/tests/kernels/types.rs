//! Structs, enums, traits and generics.

use std::ops::{Add, Mul, MulAssign};

use warpglass::kernel::*;
use warpglass::{DeviceType, bf16, f16};

use crate::{once, same_as_on_the_cpu, stream};

#[derive(Clone, Copy, Debug, DeviceType)]
#[repr(C)]
struct Vec3 {
    x: f32,
    y: f32,
    z: f32,
}

#[device]
impl Vec3 {
    const UP: Self = Self { x: 0.0, y: 1.0, z: 0.0 };

    fn new(x: f32, y: f32, z: f32) -> Self {
        Self { x, y, z }
    }

    fn dot(self, other: &Self) -> f32 {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    fn length(&self) -> f32 {
        self.dot(self).sqrt()
    }

    fn axis(&mut self, which: u32) -> &mut f32 {
        match which {
            0 => &mut self.x,
            1 => &mut self.y,
            _ => &mut self.z,
        }
    }

    fn repeated<T: Scalar, const N: usize>(mut self, scale: T) -> [T; N] {
        self *= 2.0;
        [self.x.cast::<T>() * scale; N]
    }
}

#[device]
impl Add for Vec3 {
    type Output = Vec3;

    fn add(self, other: Vec3) -> Vec3 {
        Vec3::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

#[device]
impl Mul<Vec3> for f32 {
    type Output = Vec3;

    fn mul(self, v: Vec3) -> Self::Output {
        Vec3::new(self * v.x, self * v.y, self * v.z)
    }
}

#[device]
impl MulAssign<f32> for Vec3 {
    fn mul_assign(&mut self, by: f32) {
        *self = by * *self;
    }
}

#[device]
impl PartialEq for Vec3 {
    fn eq(&self, other: &Self) -> bool {
        (self.x, self.y, self.z) == (other.x, other.y, other.z)
    }
}

#[device]
impl Default for Vec3 {
    fn default() -> Self {
        Self { y: 5.0, ..Self::UP }
    }
}

#[device]
struct Matrix<'a, T> {
    data: &'a mut [T],
    columns: usize,
}

#[device]
impl<'a, T: Copy> Matrix<'a, T> {
    fn new(data: &'a mut [T], columns: usize) -> Self {
        Matrix { data, columns }
    }

    fn row(&mut self, row: usize) -> &mut [T] {
        &mut self.data[row * self.columns..][..self.columns]
    }
}

#[device]
#[derive(Clone, Copy)]
struct Metres(f32, bool);

#[device]
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Left = -1,
    Ahead,
    Right = 5,
}

#[device]
impl Turn {
    fn opposite(self) -> Self {
        match self {
            Self::Left => Self::Right,
            Turn::Ahead => self,
            Turn::Right => Turn::Left,
        }
    }
}

#[device]
trait Activation {
    const GAIN: f32;

    fn apply(x: f32) -> f32;
    fn leak(&self) -> f32;
}

#[device]
struct Relu;

#[device]
impl Activation for Relu {
    const GAIN: f32 = 2.0;

    fn apply(x: f32) -> f32 {
        x.max(0.0)
    }

    fn leak(&self) -> f32 {
        0.25
    }
}

#[device]
fn activate<A: Activation>(activation: &A, x: f32) -> f32 {
    A::GAIN * A::apply(x) + activation.leak()
}

/// With the standard library's bounds alone.
#[device]
fn total<T, const N: usize>(values: [T; N]) -> T
where
    T: Copy + Default + Add<Output = T>,
{
    let mut sum = T::default();
    for value in values {
        sum = sum + value;
    }
    sum
}

#[device]
fn polynomial<T: Float>(x: T) -> T {
    (x * x).mul_add(0.5.cast(), -x).abs().sqrt() + T::ONE
}

#[device]
fn hash<T: Integer>(x: T) -> T {
    (x ^ x >> (T::BITS / 2)).wrapping_mul(113.cast()).rotate_left(3).max(T::ONE)
}

#[device]
#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceType)]
#[repr(C)]
struct Tagged<T> {
    tag: [u8; 2],
    value: T,
}

/// A device cannot compare two, which is no error until it tries.
#[device]
#[derive(PartialEq, Default)]
struct Window<'a>(&'a [u8], Option<Vec3>);

same_as_on_the_cpu! {
    fn derives_come_along(n: u32) -> Tagged<Vec3> {
        let mut tagged = Tagged::<Vec3>::default();
        tagged.value.y -= (n % 2) as f32;
        let same = tagged == Default::default() && Window(&[], None).0.is_empty();
        tagged.tag = [same.into(), (Index3 { x: 1, y: 2, z: 3 } != block_dim()).into()];
        #[allow(clippy::clone_on_copy)]
        tagged.clone()
    }

    fn structs_have_methods_and_operators(n: u32) -> Vec3 {
        let mut v = Vec3::new(n as f32, 0.5, -2.0) + 3.0 * Vec3::UP;
        *v.axis(n % 3) += v.length();
        v *= Vec3::length(&Default::default());
        let [x, _]: [i32; 2] = v.repeated(3);
        v.z += x as f32 + v.repeated::<f64, 3>(0.5)[2] as f32;
        assert_ne!(v, Vec3::UP);
        if v != Vec3::default() { v } else { Vec3::UP }
    }

    fn structs_can_borrow(n: u32) -> [u32; 6] {
        let mut cells = [n; 6];
        let mut matrix = Matrix::new(&mut cells, 2);
        matrix.row(n as usize % 3)[1] = 99;
        cells
    }

    fn tuple_structs_and_enums(n: u32) -> [i32; 2] {
        let Metres(length, is_odd) = Metres(n as f32 / 3.0, n % 2 == 1);
        let turn = [Turn::Left, Turn::Ahead, Turn::Right][n as usize % 3].opposite();
        [turn as i32, if is_odd && turn != Turn::Ahead { length as i32 } else { -1 }]
    }

    fn traits_choose_behaviour(n: u32) -> f32 {
        activate(&Relu, n as f32 - 30.0) + <Relu as Activation>::apply(1.5) + Relu.leak()
    }

    fn generics_take_numbers_and_structs(n: u32) -> [f64; 7] {
        let x = n as f32 / 7.0;
        [
            total([n, 2, 3]).into(),
            total::<Vec3, 2>([Vec3::UP, x * Vec3::UP]).y.into(),
            polynomial(x).into(),
            polynomial(x as f64),
            polynomial(f16::from_f32(x)).to_f64() + polynomial(bf16::from_f32(x)).to_f64(),
            hash(n as u8).cast::<f64>() + hash(-(n as i64)) as f64,
            From::from(max(min(Float::abs(x), 5.0), f32::NAN)),
        ]
    }
}

#[test]
fn structs_in_buffers_keep_their_layout() {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
    #[repr(C, packed)]
    struct Packed {
        tag: u8,
        wide: u64,
    }

    #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
    #[repr(transparent)]
    struct Id(u16);

    #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
    #[repr(C, align(32))]
    struct Outer<T> {
        class: Id,
        packed: [Packed; 2],
        value: T,
    }

    #[kernel]
    fn change<T: Scalar>(all: &mut [Outer<T>], like: Outer<T>) {
        let own = &mut all[global_idx().x];
        own.class.0 += like.class.0;
        own.packed[1] =
            Packed { wide: own.packed[0].wide + u64::from(like.packed[1].tag), ..own.packed[1] };
        own.value *= like.value;
    }

    let outer = |class, wide, value| {
        let packed = [Packed { tag: 1, wide: 1 << 40 }, Packed { tag: 2, wide }];
        Outer { class: Id(class), packed, value }
    };
    let stream = stream();
    let mut all = stream.upload(&[outer(5, 0, 1i128 << 70); 3]).unwrap();
    change::launch(&stream, LaunchConfig::new(1, 3), &mut all, outer(1, 0, -3)).unwrap();
    assert_eq!(stream.download(&all).unwrap(), [outer(6, (1 << 40) + 2, -3 << 70); 3]);
}

#[test]
fn each_instance_of_a_kernel_is_its_own() {
    #[kernel]
    fn put<A: Activation, const N: i32>(out: &mut f32) {
        *out = A::apply(N as f32) * A::GAIN;
    }

    let stream = stream();
    let mut out = stream.zeros(2).unwrap();
    put::<Relu, 3>::launch(&stream, once(), out.slice_mut(..1).unwrap()).unwrap();
    put::<Relu, 4>::launch(&stream, once(), out.slice_mut(1..).unwrap()).unwrap();
    assert_eq!(stream.download(&out).unwrap(), [6.0, 8.0]);
}
