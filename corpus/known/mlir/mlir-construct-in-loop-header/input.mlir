spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {
  spirv.func @main() "None" {
    %0 = spirv.Constant 0 : i32
    %1 = spirv.Constant false
    spirv.mlir.loop {
      spirv.Branch ^bb2
    ^bb2:
      spirv.mlir.loop {
        spirv.Branch ^bb6(%0 : i32)
      ^bb6(%2: i32):
        spirv.BranchConditional %1, ^bb7, ^bb8
      ^bb7:
        spirv.Branch ^bb6(%0 : i32)
      ^bb8:
        spirv.mlir.merge
      }
      spirv.Branch ^bb3
    ^bb3:
      spirv.BranchConditional %1, ^bb2, ^bb4
    ^bb4:
      spirv.mlir.merge
    }
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
