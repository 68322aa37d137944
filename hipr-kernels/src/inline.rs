//! A shorthand for tables of one-line methods.

/// Turns each `name(parameters) -> Type = expression;` into an `#[inline]` function.
macro_rules! inline {
    ($($visibility:vis $name:ident $parameters:tt -> $result:ty = $body:expr;)*) => {$(
        #[inline]
        $visibility fn $name $parameters -> $result {
            $body
        }
    )*};
}
