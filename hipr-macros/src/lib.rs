//! The #[kernel] and #[module] macros of hipr.
