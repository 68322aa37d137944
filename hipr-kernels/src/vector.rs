//! Short vectors that are aligned to their size, so that one instruction loads or stores them.

use core::{array, fmt, ops};

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};

use crate::half_precision::Pairwise;
use crate::platform::half::{pairwise_bf16, pairwise_f16};

/// `N` scalars aligned to their total size, where `N` is 1, 2 or 4, or 8 for scalars of 8 and 16 bits.
///
/// A thread loads or stores up to 16 aligned bytes with one instruction. To read a buffer of scalars that
/// way, cast its view to a view of vectors. The elements of a vector of two or four are the fields `x`, `y`, `z` and `w`, in that
/// order. Operators work element by element, and mean what they mean on `T`.
///
/// ```
/// use hipr_kernels::{Vector2, Vector4};
///
/// let mut v = Vector4::new(1.0f32, 2.0, 3.0, 4.0) * 2.0 + Vector4::splat(0.5);
/// v.w = -v.z;
/// assert_eq!(v.to_array(), [2.5, 4.5, 6.5, -6.5]);
/// assert_eq!(align_of::<Vector4<f32>>(), 16);
/// assert_eq!(Vector2::new(3u8, 4).map(u32::from).sum(), 7);
/// ```
#[doc(alias = "make_vector_type", alias = "HIP_vector_type")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Vector<T: Element<N>, const N: usize> {
    elements: [T; N],
    align: [T::Align; 0],
}

/// A [`Vector`] with the fields `x` and `y`.
#[doc(alias("char2", "uchar2", "short2", "ushort2", "int2", "uint2", "longlong2", "float2", "double2", "half2"))]
pub type Vector2<T> = Vector<T, 2>;

/// A [`Vector`] with the fields `x`, `y`, `z` and `w`.
#[doc(alias("char4", "uchar4", "short4", "ushort4", "int4", "uint4", "longlong4", "float4", "double4"))]
pub type Vector4<T> = Vector<T, 4>;

/// A [`Vector`] of eight scalars of 8 or 16 bits. One of `f16` or `bf16` fills the widest load.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// let halves = Vector8::splat(f16::from_f32(1.5));
/// assert_eq!(halves.dot_add(halves + halves, 1.0), 37.0);
/// assert_eq!(align_of::<Vector8<f16>>(), 16);
/// ```
pub type Vector8<T> = Vector<T, 8>;

/// A type that a [`Vector`] of length `N` can hold. Code that is not generic over `N` can use [`Scalar`] as its bound
/// instead.
#[diagnostic::on_unimplemented(
    message = "there is no vector of {N} `{Self}`",
    note = "a vector holds 1, 2 or 4 floats or integers, each of 8 to 64 bits, or 8 of them of 8 or 16 bits"
)]
pub trait Element<const N: usize>: Pod + Send + Sync + sealed::Sealed {
    /// A type whose alignment is the size of `N` elements.
    #[doc(hidden)]
    type Align: Copy + Send + Sync + 'static;
}

/// A float or an integer of 8 to 64 bits: what a [`Vector`] of 1, 2 or 4 can hold.
pub trait Scalar: Element<1> + Element<2> + Element<4> {}

/// The fields of a [`Vector2`], which it dereferences to.
#[repr(C)]
pub struct Xy<T> {
    /// Element 0.
    pub x: T,
    /// Element 1.
    pub y: T,
}

/// The fields of a [`Vector4`], which it dereferences to.
#[repr(C)]
pub struct Xyzw<T> {
    /// Element 0.
    pub x: T,
    /// Element 1.
    pub y: T,
    /// Element 2.
    pub z: T,
    /// Element 3.
    pub w: T,
}

mod sealed {
    pub trait Sealed {
        /// Whether some GPU does arithmetic on two of these in one register.
        const PAIRED: bool = false;

        /// Does `operation` on registers that each hold two of these, or returns `None` if the device cannot.
        #[inline]
        fn pairwise(_operation: super::Pairwise, _operands: [u32; 3]) -> Option<u32> {
            None
        }
    }

    macro_rules! alignments {
        ($($name:ident = $bytes:literal),*) => {$(
            #[derive(Clone, Copy)]
            #[repr(align($bytes))]
            pub struct $name;
        )*};
    }
    alignments!(Align1 = 1, Align2 = 2, Align4 = 4, Align8 = 8, Align16 = 16, Align32 = 32);
}

macro_rules! scalars {
    ($($($scalar:ident $(by $pairwise:ident)?),* => $one:ident $two:ident $four:ident;)*) => {$($(
        impl sealed::Sealed for $scalar {$(
            const PAIRED: bool = true;

            #[inline(always)]
            fn pairwise(operation: Pairwise, operands: [u32; 3]) -> Option<u32> {
                $pairwise(operation, operands)
            }
        )?}
        impl Scalar for $scalar {}
        impl Element<1> for $scalar { type Align = sealed::$one; }
        impl Element<2> for $scalar { type Align = sealed::$two; }
        impl Element<4> for $scalar { type Align = sealed::$four; }
    )*)*};
}
scalars! {
    i8, u8 => Align1 Align2 Align4;
    i16, u16, f16 by pairwise_f16, bf16 by pairwise_bf16 => Align2 Align4 Align8;
    i32, u32, f32 => Align4 Align8 Align16;
    i64, u64, f64 => Align8 Align16 Align32;
}

macro_rules! eights {
    ($($scalar:ident => $align:ident),*) => {$(
        impl Element<8> for $scalar { type Align = sealed::$align; }
    )*};
}
eights!(i8 => Align8, u8 => Align8, i16 => Align16, u16 => Align16, f16 => Align16, bf16 => Align16);

// SAFETY: a vector's only bytes are its `Pod` elements, for which zeros are valid.
unsafe impl<T: Element<N>, const N: usize> Zeroable for Vector<T, N> {}
// SAFETY: the elements are `Pod`, and `Element` is sealed to alignments that equal their total size, so
// there is no padding.
unsafe impl<T: Element<N>, const N: usize> Pod for Vector<T, N> {}

impl<T: Element<2>> Vector2<T> {
    /// Makes a vector of two elements.
    #[inline]
    pub const fn new(x: T, y: T) -> Self {
        Self::from_array([x, y])
    }
}

impl<T: Element<4>> Vector4<T> {
    /// Makes a vector of four elements.
    #[inline]
    pub const fn new(x: T, y: T, z: T, w: T) -> Self {
        Self::from_array([x, y, z, w])
    }
}

impl<T: Element<N>, const N: usize> Vector<T, N> {
    /// A vector with `value` in every element.
    #[inline]
    pub const fn splat(value: T) -> Self {
        Self::from_array([value; N])
    }

    /// A vector of these elements.
    #[inline]
    pub const fn from_array(elements: [T; N]) -> Self {
        Self { elements, align: [] }
    }

    /// Returns the elements as an array.
    #[inline]
    pub const fn to_array(self) -> [T; N] {
        self.elements
    }

    /// Applies `f` to each element.
    #[inline]
    pub fn map<U: Element<N>>(self, mut f: impl FnMut(T) -> U) -> Vector<U, N> {
        Vector::from_array(array::from_fn(|i| f(self.elements[i])))
    }

    /// Applies `f` to each element and its counterpart in `other`.
    #[inline]
    pub fn zip_map<U: Element<N>, V: Element<N>>(
        self,
        other: Vector<U, N>,
        mut f: impl FnMut(T, U) -> V,
    ) -> Vector<V, N> {
        Vector::from_array(array::from_fn(|i| f(self.elements[i], other.elements[i])))
    }

    /// Does an operation on two packed elements at a time, or returns `None` if the device cannot. LLVM does not always
    /// find the packed instruction by itself.
    #[inline(always)]
    pub(crate) fn in_pairs(operation: Pairwise, operands: [Self; 3]) -> Option<Self> {
        if const { !T::PAIRED || N < 2 } {
            return None;
        }
        let mut result = Self::zeroed();
        let [a, b, c] = operands;
        for i in 0..N / 2 {
            let pair = |v: Self| bytemuck::cast([v.elements[2 * i], v.elements[2 * i + 1]]);
            let [low, high] = bytemuck::cast(T::pairwise(operation, [pair(a), pair(b), pair(c)])?);
            (result.elements[2 * i], result.elements[2 * i + 1]) = (low, high);
        }
        Some(result)
    }

    /// The sum of the elements, added in order.
    #[inline]
    pub fn sum(self) -> T
    where
        T: ops::Add<Output = T>,
    {
        (1..N).fold(self.elements[0], |sum, i| sum + self.elements[i])
    }
}

macro_rules! fields {
    ($($length:literal => $fields:ident),*) => {$(
        impl<T: Element<$length>> ops::Deref for Vector<T, $length> {
            type Target = $fields<T>;

            #[inline]
            fn deref(&self) -> &$fields<T> {
                // SAFETY: the target is a `repr(C)` struct with a `T` for each element, so it has the array's layout.
                unsafe { &*self.elements.as_ptr().cast() }
            }
        }

        impl<T: Element<$length>> ops::DerefMut for Vector<T, $length> {
            #[inline]
            fn deref_mut(&mut self) -> &mut $fields<T> {
                // SAFETY: the target is a `repr(C)` struct with a `T` for each element, so it has the array's layout.
                unsafe { &mut *self.elements.as_mut_ptr().cast() }
            }
        }
    )*};
}
fields!(2 => Xy, 4 => Xyzw);

/// Implements each operator between two vectors and between a vector and a scalar, and its assigning form.
macro_rules! operators {
    ($($Op:ident $op:ident $Assign:ident $assign:ident $(or $pairwise:path)?,)*) => {$(
        impl<T: Element<N> + ops::$Op<Output = T>, const N: usize> ops::$Op for Vector<T, N> {
            type Output = Self;

            #[inline]
            fn $op(self, other: Self) -> Self {
                $(if let Some(result) = Self::in_pairs($pairwise, [self, other, other]) {
                    return result;
                })?
                self.zip_map(other, T::$op)
            }
        }

        impl<T: Element<N> + ops::$Op<Output = T>, const N: usize> ops::$Op<T> for Vector<T, N> {
            type Output = Self;

            #[inline]
            fn $op(self, other: T) -> Self {
                ops::$Op::$op(self, Self::splat(other))
            }
        }

        impl<T: Element<N>, Other, const N: usize> ops::$Assign<Other> for Vector<T, N>
        where
            Self: ops::$Op<Other, Output = Self>,
        {
            #[inline]
            fn $assign(&mut self, other: Other) {
                *self = ops::$Op::$op(*self, other);
            }
        }
    )*};
}
operators! {
    Add add AddAssign add_assign or Pairwise::Add,
    Sub sub SubAssign sub_assign or Pairwise::Sub,
    Mul mul MulAssign mul_assign or Pairwise::Mul,
    Div div DivAssign div_assign,
    Rem rem RemAssign rem_assign,
    BitAnd bitand BitAndAssign bitand_assign,
    BitOr bitor BitOrAssign bitor_assign,
    BitXor bitxor BitXorAssign bitxor_assign,
    Shl shl ShlAssign shl_assign,
    Shr shr ShrAssign shr_assign,
}

/// Implements `scalar * vector`, such as `2.0 * v`. The orphan rule allows that only for one scalar type at a time.
macro_rules! scaling {
    ($($scalar:ty),*) => {$(
        impl<const N: usize> ops::Mul<Vector<$scalar, N>> for $scalar
        where
            $scalar: Element<N>,
        {
            type Output = Vector<$scalar, N>;

            #[inline]
            fn mul(self, vector: Self::Output) -> Self::Output {
                vector * self
            }
        }
    )*};
}
scaling!(i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64);

impl<T: Element<N> + ops::Neg<Output = T>, const N: usize> ops::Neg for Vector<T, N> {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self.map(T::neg)
    }
}

impl<T: Element<N> + ops::Not<Output = T>, const N: usize> ops::Not for Vector<T, N> {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        self.map(T::not)
    }
}

impl<T: Element<N>, const N: usize> ops::Index<usize> for Vector<T, N> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, index: usize) -> &T {
        &self.elements[index]
    }
}

impl<T: Element<N>, const N: usize> ops::IndexMut<usize> for Vector<T, N> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.elements[index]
    }
}

impl<T: Element<N>, const N: usize> From<[T; N]> for Vector<T, N> {
    #[inline]
    fn from(elements: [T; N]) -> Self {
        Self::from_array(elements)
    }
}

impl<T: Element<N>, const N: usize> From<Vector<T, N>> for [T; N] {
    #[inline]
    fn from(vector: Vector<T, N>) -> Self {
        vector.elements
    }
}

impl<T: Element<N>, const N: usize> Default for Vector<T, N> {
    #[inline]
    fn default() -> Self {
        Self::zeroed()
    }
}

impl<T: Element<N> + PartialEq, const N: usize> PartialEq for Vector<T, N> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.elements == other.elements
    }
}

impl<T: Element<N> + Eq, const N: usize> Eq for Vector<T, N> {}

impl<T: Element<N> + core::hash::Hash, const N: usize> core::hash::Hash for Vector<T, N> {
    fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
        self.elements.hash(state);
    }
}

impl<T: Element<N> + fmt::Debug, const N: usize> fmt::Debug for Vector<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.elements.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_vector_is_aligned_to_its_size() {
        fn check<T: Scalar>() {
            assert_eq!([size_of::<Vector<T, 1>>(), align_of::<Vector<T, 1>>()], [size_of::<T>(); 2]);
            assert_eq!([size_of::<Vector2<T>>(), align_of::<Vector2<T>>()], [2 * size_of::<T>(); 2]);
            assert_eq!([size_of::<Vector4<T>>(), align_of::<Vector4<T>>()], [4 * size_of::<T>(); 2]);
        }
        let integers = [check::<i8>, check::<u8>, check::<i16>, check::<u16>, check::<i32>, check::<u32>];
        let others = [check::<i64>, check::<u64>, check::<f16>, check::<bf16>, check::<f32>, check::<f64>];
        integers.into_iter().chain(others).for_each(|check| check());
    }

    #[test]
    fn fields_lie_in_xyzw_order() {
        let mut v: Vector4<u8> = bytemuck::cast([1u8, 2, 3, 4]);
        assert_eq!([v.x, v.y, v.z, v.w], [1, 2, 3, 4]);
        v.z = 9;
        assert_eq!(v[2], 9);
    }

    #[test]
    fn operators_work_element_by_element() {
        let mut v = Vector2::new(12i32, -7);
        v += Vector2::new(1, 2);
        v <<= 1;
        assert_eq!(v, Vector2::new(26, -10));
        assert_eq!(3 * -v % 4, Vector2::new(-2, 2));
        assert_eq!(!v ^ v, Vector2::splat(-1));
    }
}
