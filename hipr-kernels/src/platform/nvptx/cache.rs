//! Hints to the caches.

llvm! {
    /// Prefetches into the L2 cache. This is the form for generic addresses, which does nothing with an address in
    /// shared memory.
    pub safe fn prefetch(address: *const u8) = r#"void (ptr %address) {
        call void asm sideeffect "prefetch.L2 [$0];", "l"(ptr %address)
        ret void
    }"#;
}
