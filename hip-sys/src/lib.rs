//! Raw calls into libamdhip64, opened at run time.
