// The ops that a module's structure is made of.
spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader, ReplicatedCompositesEXT], [SPV_EXT_replicated_composites]> {
  spirv.SpecConstant @size spec_id(3) = -2 : si32
  spirv.SpecConstant @flag = true
  spirv.SpecConstantComposite @sizes (@size, @size) : vector<2xsi32>
  spirv.EXT.SpecConstantCompositeReplicate @same (@size) : vector<3xsi32>
  spirv.GlobalVariable @buffer bind(1, 2) : !spirv.ptr<!spirv.struct<(i32 [0])>, StorageBuffer>
  spirv.GlobalVariable @id built_in("GlobalInvocationId") : !spirv.ptr<vector<3xi32>, Input>
  spirv.func @pick(%n: i32) -> i32 "DontInline" {
    %zero = spirv.Constant 0 : i32
    %r = spirv.mlir.selection control(Flatten) -> i32 {
      spirv.Switch %n : i32, [default: ^merge(%zero : i32), -7: ^case]
    ^case:
      spirv.Branch ^merge(%n : i32)
    ^merge(%picked: i32):
      spirv.mlir.merge %picked : i32
    }
    spirv.ReturnValue %r : i32
  }
  spirv.func @main() "None" {
    %size = spirv.mlir.referenceof @size : si32
    %flag = spirv.mlir.referenceof @flag : i1
    %twice = spirv.SpecConstantOperation wraps "spirv.IAdd"(%size, %size) : (si32, si32) -> si32
    %ones = spirv.EXT.ConstantCompositeReplicate [1.5 : f32] : vector<2xf32>
    %table = spirv.Constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32> : !spirv.array<2 x !spirv.array<2 x i32>>
    %zero = spirv.Constant 0 : i32
    %buffer = spirv.mlir.addressof @buffer : !spirv.ptr<!spirv.struct<(i32 [0])>, StorageBuffer>
    %word = spirv.AccessChain %buffer[%zero] : !spirv.ptr<!spirv.struct<(i32 [0])>, StorageBuffer>, i32 -> !spirv.ptr<i32, StorageBuffer>
    spirv.mlir.loop control(Unroll) {
      spirv.Branch ^header(%zero : i32)
    ^header(%i: i32):
      spirv.BranchConditional %flag [5, 10], ^continue, ^merge
    ^continue:
      %next = spirv.FunctionCall @pick(%i) : (i32) -> i32
      spirv.Store "StorageBuffer" %word, %next : i32
      spirv.Branch ^header(%next : i32)
    ^merge:
      spirv.mlir.merge
    }
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main, @id
  spirv.ExecutionMode @main "LocalSize", 4, 2, 1
}

// -----

spirv.module Logical Vulkan requires #spirv.vce<v1.3, [VulkanMemoryModel, Shader, TensorsARM, GraphARM], [SPV_ARM_tensors, SPV_ARM_graph, SPV_KHR_vulkan_memory_model]> {
  spirv.GlobalVariable @in bind(0, 0) : !spirv.ptr<!spirv.arm.tensor<4x5xi32>, UniformConstant>
  spirv.GlobalVariable @out bind(0, 1) : !spirv.ptr<!spirv.arm.tensor<2x3xi32>, UniformConstant>
  spirv.ARM.GraphEntryPoint @main, @in, @out
  spirv.ARM.Graph @main(%input: !spirv.arm.tensor<4x5xi32>) -> !spirv.arm.tensor<2x3xi32> attributes {entry_point = true} {
    %weights = spirv.ARM.GraphConstant {graph_constant_id = 42 : i32} : !spirv.arm.tensor<2x3xi32>
    spirv.ARM.GraphOutputs %weights : !spirv.arm.tensor<2x3xi32>
  }
}
