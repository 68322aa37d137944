//! Hints to the caches.

llvm! {
    /// The generic form, which does nothing with an address of shared memory.
    pub safe fn prefetch(address: *const u8) = r#"void (ptr %address) {
        call void asm sideeffect "prefetch.L2 [$0];", "l"(ptr %address)
        ret void
    }"#;
}
