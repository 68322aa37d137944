//! Thread and block indices.

intrinsics! {
    fn thread_x() -> u32 = "amdgcn.workitem.id.x";
    fn thread_y() -> u32 = "amdgcn.workitem.id.y";
    fn thread_z() -> u32 = "amdgcn.workitem.id.z";
    fn block_x() -> u32 = "amdgcn.workgroup.id.x";
    fn block_y() -> u32 = "amdgcn.workgroup.id.y";
    fn block_z() -> u32 = "amdgcn.workgroup.id.z";
}

llvm! {
    /// Returns the number of blocks along an axis of the grid. Code object v5 starts its hidden arguments with the
    /// three counts.
    safe fn blocks_along(axis: u32) -> u32 = "i32 (i32 %axis) {
        %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %at = getelementptr inbounds i32, ptr addrspace(4) %hidden, i32 %axis
        %count = load i32, ptr addrspace(4) %at, align 4, !invariant.load !{}, !noundef !{}
        ret i32 %count
    }";
}

#[inline(always)]
pub fn thread_index() -> [u32; 3] {
    [thread_x(), thread_y(), thread_z()]
}

#[inline(always)]
pub fn block_index() -> [u32; 3] {
    [block_x(), block_y(), block_z()]
}

#[inline(always)]
pub fn grid_dim() -> [u32; 3] {
    [blocks_along(0), blocks_along(1), blocks_along(2)]
}

/// Whether a row of the grid's blocks is sure to have fewer than 2^32 threads. HIP allows no more along an axis.
#[inline(always)]
pub fn grid_rows_are_narrow() -> bool {
    matches!(crate::platform::block_dim(), [_, 1, 1])
}
