//! Rust types that can live on a device, and descriptions of them to compare with C++ types.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use half::{bf16, f16};

/// A type that can be a kernel argument, a buffer's element or a global.
///
/// The integers, [`f16`](struct@f16), [`bf16`], `f32`, `f64`, [`DevicePtr`] and arrays of these have it.
/// Derive it for a `#[repr(C)]` struct. `bool` does not have it, as a kernel could store a 2 in
/// one; a `u8` stands for a C++ `bool` in memory.
///
/// # Safety
/// Implement it only by deriving it. Every bit pattern must be a valid value, and the hidden
/// description of the type must be true.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot live on a device",
    label = "not a `DeviceType`",
    note = "numbers, arrays of them and `#[repr(C)]` structs with `#[derive(DeviceType)]` can",
    note = "use `u8` for a `bool`, and `DevicePtr<T>` for a pointer"
)]
pub unsafe trait DeviceType: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const LAYOUT: &'static Layout;
}

/// The address of device memory, for pointers inside structs and for aliased arguments.
///
/// Unlike a buffer or a slice, it neither keeps its memory alive nor orders the work that uses it,
/// so making one is unsafe. [`Args::depend_on`](crate::Args::depend_on) supplies both.
#[repr(transparent)]
pub struct DevicePtr<T>(u64, PhantomData<fn() -> T>);

impl<T> DevicePtr<T> {
    /// The null pointer.
    pub const NULL: Self = Self(0, PhantomData);

    /// A pointer to memory that some other library allocated.
    ///
    /// # Safety
    /// The memory must outlive every kernel that is given the pointer and follows it.
    pub const unsafe fn from_address(address: u64) -> Self {
        Self(address, PhantomData)
    }

    /// The address, as the driver knows it.
    pub const fn address(self) -> u64 {
        self.0
    }
}

impl<T> Clone for DevicePtr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DevicePtr<T> {}

impl<T> PartialEq for DevicePtr<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for DevicePtr<T> {}

impl<T> fmt::Debug for DevicePtr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DevicePtr({:#x})", self.0)
    }
}

/// The size and shape of a Rust type.
#[derive(Debug)]
pub struct Layout {
    /// Empty for arrays and pointers, whose names are built from their parts.
    name: &'static str,
    pub(crate) size: usize,
    pub(crate) align: usize,
    pub(crate) shape: Shape,
    /// Whether some of its bytes belong to no field, and so may be uninitialised.
    pub(crate) padded: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    Scalar(Scalar),
    Array(&'static Layout, usize),
    /// A function, so that a struct can point to its own type.
    Pointer(fn() -> &'static Layout),
    Struct(&'static [Field]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Bool,
    /// C++'s plain `char`, whose sign depends on the host.
    Char,
    Signed,
    Unsigned,
    Float,
    BrainFloat,
}

/// One field of a struct.
#[derive(Debug)]
pub struct Field {
    pub(crate) name: &'static str,
    pub(crate) offset: usize,
    pub(crate) layout: &'static Layout,
}

impl Field {
    /// The field that C++ calls `name`.
    pub const fn new(name: &'static str, offset: usize, layout: &'static Layout) -> Self {
        Self { name, offset, layout }
    }
}

impl Layout {
    pub(crate) const BOOL: &'static Self = &Self::scalar("bool", 1, Scalar::Bool);

    const fn scalar(name: &'static str, size: usize, scalar: Scalar) -> Self {
        Self { name, size, align: size, shape: Shape::Scalar(scalar), padded: false }
    }

    /// The struct `T`.
    pub const fn structure<T>(name: &'static str, fields: &'static [Field]) -> Self {
        let (size, align) = (size_of::<T>(), align_of::<T>());
        let (mut covered, mut padded, mut index) = (0, false, 0);
        while index < fields.len() {
            covered += fields[index].layout.size;
            padded |= fields[index].layout.padded;
            index += 1;
        }
        Self { name, size, align, shape: Shape::Struct(fields), padded: padded || covered != size }
    }

    /// Copies a value into `target`, whose bytes stay as they are where the value has padding.
    ///
    /// # Safety
    /// `value` must point to a value of this layout.
    #[inline(always)]
    pub(crate) unsafe fn copy_fields(&self, value: *const u8, target: &mut [u8]) {
        if self.padded {
            // SAFETY: the caller's duty is the same.
            return unsafe { self.copy_parts(value, target) };
        }
        // SAFETY: with no padding, all of the value's bytes are initialised.
        let bytes = unsafe { std::slice::from_raw_parts(value, self.size) };
        // The usual sizes become one move, and not a call.
        match self.size {
            4 => target[..4].copy_from_slice(&bytes[..4]),
            8 => target[..8].copy_from_slice(&bytes[..8]),
            size => target[..size].copy_from_slice(bytes),
        }
    }

    /// # Safety
    /// As for [`copy_fields`](Self::copy_fields).
    unsafe fn copy_parts(&self, value: *const u8, target: &mut [u8]) {
        let mut part = |layout: &Layout, offset: usize| {
            // SAFETY: a field or an element lies at this offset of the value.
            unsafe { layout.copy_fields(value.add(offset), &mut target[offset..]) }
        };
        match self.shape {
            Shape::Struct(fields) => fields.iter().for_each(|it| part(it.layout, it.offset)),
            Shape::Array(element, len) => (0..len).for_each(|at| part(element, at * element.size)),
            Shape::Scalar(_) | Shape::Pointer(_) => unreachable!("these have no padding"),
        }
    }

    /// Sets to zero the bytes of `count` values that belong to no field.
    ///
    /// # Safety
    /// `values` must point to that many values of this layout, which may be written.
    pub(crate) unsafe fn clear_padding(&self, values: *mut u8, count: usize) {
        // SAFETY: each field and each gap lies within its value. A derived struct is `repr(C)`, so its
        // fields are in the order of their offsets.
        unsafe {
            match self.shape {
                _ if !self.padded || self.size == 0 => {}
                Shape::Array(element, len) => element.clear_padding(values, count * len),
                Shape::Struct(fields) => {
                    for value in (0..count).map(|index| values.add(index * self.size)) {
                        let mut end = 0;
                        for &Field { offset, layout, .. } in fields {
                            value.add(end).write_bytes(0, offset - end);
                            layout.clear_padding(value.add(offset), 1);
                            end = offset + layout.size;
                        }
                        value.add(end).write_bytes(0, self.size - end);
                    }
                }
                Shape::Scalar(_) | Shape::Pointer(_) => {}
            }
        }
    }
}

/// The bytes of some values, with zeros for padding.
pub fn bytes_of<T: DeviceType>(values: &[T]) -> Cow<'_, [u8]> {
    if !T::LAYOUT.padded {
        // SAFETY: with no padding, all of the values' bytes are initialised.
        let bytes =
            unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) };
        return Cow::Borrowed(bytes);
    }
    let mut bytes = vec![0; size_of_val(values)];
    for (index, value) in values.iter().enumerate() {
        let target = &mut bytes[index * size_of::<T>()..];
        // SAFETY: `value` is a `T`.
        unsafe { T::LAYOUT.copy_fields((&raw const *value).cast(), target) };
    }
    Cow::Owned(bytes)
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape {
            Shape::Array(element, len) => write!(f, "[{element}; {len}]"),
            Shape::Pointer(pointee) => write!(f, "DevicePtr<{}>", pointee()),
            Shape::Scalar(_) | Shape::Struct(_) => f.write_str(self.name),
        }
    }
}

macro_rules! scalars {
    ($($scalar:ident: $($ty:ident)*;)*) => {$($(
        // SAFETY: every bit pattern is a valid number.
        unsafe impl DeviceType for $ty {
            const LAYOUT: &'static Layout =
                &Layout::scalar(stringify!($ty), size_of::<$ty>(), Scalar::$scalar);
        }
    )*)*};
}

scalars! {
    Signed: i8 i16 i32 i64 i128 isize;
    Unsigned: u8 u16 u32 u64 u128 usize;
    Float: f16 f32 f64;
    BrainFloat: bf16;
}

// SAFETY: an array has no bytes but its elements'.
unsafe impl<T: DeviceType, const N: usize> DeviceType for [T; N] {
    const LAYOUT: &'static Layout = &Layout {
        name: "",
        size: size_of::<Self>(),
        align: align_of::<Self>(),
        shape: Shape::Array(T::LAYOUT, N),
        padded: T::LAYOUT.padded,
    };
}

// SAFETY: it is a `u64`, which the host never follows.
unsafe impl<T: DeviceType> DeviceType for DevicePtr<T> {
    const LAYOUT: &'static Layout =
        &Layout { name: "", size: 8, align: 8, shape: Shape::Pointer(|| T::LAYOUT), padded: false };
}
