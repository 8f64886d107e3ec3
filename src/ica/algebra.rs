//! The matrix operations that the update rules are written in.

use crate::dsp::stack::Stack;

/// One matrix, or a batch of them that is treated alike.
///
/// Where an operation pairs entries, the argument may be a single column, which is then repeated.
pub trait Matrices: Sized {
    /// The number of rows.
    fn height(&self) -> usize;
    /// The matrix product.
    fn product(&self, other: &Self) -> Self;
    /// The conjugate transpose.
    fn adjoint(&self) -> Self;
    /// The same with a zero diagonal.
    fn off_diagonal(&self) -> Self;
    /// The real part of each row's inner product with the same row of the other, as a column.
    fn row_dots(&self, other: &Self) -> Self;
    /// `gain * self + offset`, entry by entry.
    fn affine(&self, gain: f32, offset: f32) -> Self;
    /// `self + gain * other`
    fn plus(&self, gain: f32, other: &Self) -> Self;
    /// The product, entry by entry.
    fn times(&self, other: &Self) -> Self;
    /// Each entry over the real part of the other's.
    fn over(&self, other: &Self) -> Self;
    /// The real parts, raised to `floor` where they are below it.
    fn at_least(&self, floor: f32) -> Self;
    /// The real parts, moved away from zero until they are as large as the other's.
    fn at_least_as_large_as(&self, other: &Self) -> Self;
    /// The square roots of the real parts, never quite zero.
    fn sqrt(&self) -> Self;
}

/// Implements the trait's methods by the type's own of the same names.
macro_rules! forward {
    ($($name:ident($($argument:ident: $kind:ty),*);)*) => {
        $(fn $name(&self, $($argument: $kind),*) -> Self {
            Self::$name(self, $($argument),*)
        })*
    };
}

impl Matrices for Stack {
    fn height(&self) -> usize {
        self.height
    }

    forward! {
        product(other: &Self);
        adjoint();
        off_diagonal();
        row_dots(other: &Self);
        affine(gain: f32, offset: f32);
        plus(gain: f32, other: &Self);
        times(other: &Self);
        over(other: &Self);
        at_least(floor: f32);
        at_least_as_large_as(other: &Self);
        sqrt();
    }
}
