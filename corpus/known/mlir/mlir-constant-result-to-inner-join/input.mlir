spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {
  spirv.func @main() "None" {
    %0 = spirv.Constant false
    %1 = spirv.Constant 0 : i32
    spirv.mlir.selection {
      spirv.BranchConditional %0, ^bb3, ^bb2
    ^bb2:
      %2 = spirv.mlir.selection -> i32 {
        spirv.BranchConditional %0, ^bb7, ^bb8
      ^bb7:
        spirv.Branch ^bb8
      ^bb8:
        spirv.mlir.merge %1 : i32
      }
      spirv.Branch ^bb4(%2 : i32)
    ^bb3:
      spirv.Branch ^bb4(%1 : i32)
    ^bb4(%3: i32):
      spirv.Branch ^bb5
    ^bb5:
      spirv.mlir.merge
    }
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
