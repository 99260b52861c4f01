//! A user's operator, predicate or order.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::plan::program::{Code, Type};
use crate::{CppType, DeviceType, Error, ErrorKind, Result, bytes_of};

/// A function for the algorithms to call on the device. `S` is its signature:
///
/// | Signature | Serves as |
/// |---|---|
/// | `fn(T) -> U` | The function of a [`Transform`](super::Transform) |
/// | `fn(T) -> bool` | A [`Predicate`](super::Predicate) |
/// | `fn(T, T) -> T` | A way to [`Combine`](super::Combine), which must be associative but need not commute |
/// | `fn(T, T) -> bool` | An [`Order`](super::Order), or the test of [`unique_by`](super::unique_by) |
///
/// ```
/// use warpglass::DeviceType;
/// use warpglass::algo::{Function, Sum, Transform, reduce};
///
/// #[derive(Clone, Copy, DeviceType)]
/// #[repr(C)]
/// struct Sale { price: f32, quantity: u32 }
///
/// // SAFETY: it only does arithmetic on its argument and on what it captures.
/// let gross = unsafe { Function::<fn(Sale) -> f32>::from_cpp("return x.price * x.quantity * tax;") };
/// let gross = gross.capture("tax", 1.25f32)?;
///
/// # let stream = warpglass::Device::new()?.stream();
/// let sales = stream.upload(&[Sale { price: 2.0, quantity: 3 }, Sale { price: 10.0, quantity: 1 }])?;
/// assert_eq!(reduce(&stream, &sales, Transform(&gross, Sum))?, 20.0);
/// # Ok::<(), warpglass::Error>(())
/// ```
pub struct Function<S> {
    pub(super) code: Arc<Code>,
    /// The bytes of each capture.
    pub(super) values: Arc<[Box<[u8]>]>,
    signature: PhantomData<S>,
}

/// `fn(A) -> R` or `fn(A, B) -> R`, of [`DeviceType`](trait@DeviceType)s. `R` may also be `bool`.
pub trait Signature: sealed::Signature {}

mod sealed {
    use super::Type;

    pub trait Signature {
        fn types() -> (Vec<(&'static str, Type)>, Type);
    }
}

impl<A: DeviceType, R: CppType> Signature for fn(A) -> R {}
impl<A: DeviceType, R: CppType> sealed::Signature for fn(A) -> R {
    fn types() -> (Vec<(&'static str, Type)>, Type) {
        (vec![("x", Type::of::<A>())], Type::of::<R>())
    }
}

impl<A: DeviceType, B: DeviceType, R: CppType> Signature for fn(A, B) -> R {}
impl<A: DeviceType, B: DeviceType, R: CppType> sealed::Signature for fn(A, B) -> R {
    fn types() -> (Vec<(&'static str, Type)>, Type) {
        (vec![("a", Type::of::<A>()), ("b", Type::of::<B>())], Type::of::<R>())
    }
}

impl<S: Signature> Function<S> {
    /// A function whose `body` is CUDA C++, such as `return a.key < b.key;`. One argument is called
    /// `x`, and two `a` and `b`. Structs have the names and fields that they have in Rust.
    ///
    /// It is compiled into each algorithm that uses it, which is when a mistake is reported.
    ///
    /// # Safety
    /// For any arguments and captures, the body must return, must have no undefined behaviour, and
    /// must touch no memory but its own variables. It may be called more than once for an element,
    /// and on results that are then thrown away.
    pub unsafe fn from_cpp(body: impl Into<String>) -> Self {
        let (parameters, result) = S::types();
        let code = Code { body: body.into().into(), parameters, result, captures: Vec::new() };
        Self { code: Arc::new(code), values: Arc::new([]), signature: PhantomData }
    }

    /// The same function, with `value` as a constant that its body knows by `name`. It replaces an
    /// earlier one of that name. The value is passed at each launch, so a new one compiles nothing.
    ///
    /// # Errors
    /// If `name` is not an identifier, or is that of an argument.
    pub fn capture<T: DeviceType>(&self, name: &str, value: T) -> Result<Self> {
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_taken = self.code.parameters.iter().any(|(parameter, _)| *parameter == name);
        if !is_word || !name.starts_with(|first: char| first.is_ascii_alphabetic()) || is_taken {
            let message = format!("a function cannot capture a value under the name {name:?}");
            return Err(Error::new(ErrorKind::InvalidUse, message).with_help(
                "use ASCII letters, digits and `_`, starting with a letter, and not an argument's name",
            ));
        }
        let (mut code, mut values) = (Code::clone(&self.code), self.values.to_vec());
        let at = code.captures.iter().position(|(other, _)| other == name).unwrap_or(values.len());
        let replaced = at..values.len().min(at + 1);
        code.captures.splice(replaced.clone(), [(name.into(), Type::of::<T>())]);
        values.splice(replaced, [bytes_of(&[value]).into()]);
        Ok(Self { code: Arc::new(code), values: values.into(), signature: PhantomData })
    }
}

impl<S> Clone for Function<S> {
    fn clone(&self) -> Self {
        Self { code: self.code.clone(), values: self.values.clone(), signature: PhantomData }
    }
}

impl<S> fmt::Debug for Function<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Function<{}> {{ {} }}", std::any::type_name::<S>(), self.code.body)
    }
}
