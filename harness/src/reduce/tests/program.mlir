spirv.module @named Logical GLSL450 requires #spirv.vce<v1.5, [Shader, Int16, Float64], [SPV_KHR_storage_buffer_storage_class]> {
  spirv.SpecConstant @limit spec_id(7) = 5 : i32
  spirv.SpecConstantComposite @limits (@limit, @limit) : vector<2xi32>
  spirv.func @helper(%value: i32, %pointer: !spirv.ptr<i32, Function>) -> i32 "DontInline" {
    %nine = spirv.Constant 9 : i32
    %short = spirv.SConvert %value : i32 to i16
    %result = spirv.mlir.selection -> i32 {
      spirv.Switch %short : i16, [
        default: ^merge(%value : i32),
        -2: ^negative,
        4: ^leave
      ]
    ^negative:
      %old = spirv.Load "Function" %pointer : i32
      %rest = spirv.UMod %old, %nine : i32
      spirv.Branch ^merge(%rest : i32)
    ^leave:
      spirv.ReturnValue %nine : i32
    ^merge(%chosen: i32):
      spirv.mlir.merge %chosen : i32
    }
    spirv.ReturnValue %result : i32
  }
  spirv.GlobalVariable @buffer bind(0, 1) : !spirv.ptr<!spirv.struct<(i32 [0], vector<4xf32> [16, NonWritable], !spirv.rtarray<i32, stride=4> [32]), Block>, StorageBuffer>
  spirv.func @kernel() "None" {
    %local = spirv.Variable : !spirv.ptr<i32, Function>
    %c0 = spirv.Constant 0 : i32
    %c1 = spirv.Constant 1 : i32
    %c2 = spirv.Constant 2 : i32
    %unknown = spirv.Undef : i32
    %limit = spirv.mlir.referenceof @limit : i32
    %data = spirv.mlir.addressof @buffer : !spirv.ptr<!spirv.struct<(i32 [0], vector<4xf32> [16, NonWritable], !spirv.rtarray<i32, stride=4> [32]), Block>, StorageBuffer>
    %p_first = spirv.AccessChain %data[%c0] : !spirv.ptr<!spirv.struct<(i32 [0], vector<4xf32> [16, NonWritable], !spirv.rtarray<i32, stride=4> [32]), Block>, StorageBuffer>, i32 -> !spirv.ptr<i32, StorageBuffer>
    %first = spirv.Load "StorageBuffer" %p_first ["Volatile|Aligned", 4] : i32
    spirv.Store "Function" %local, %first : i32
    %sum = spirv.mlir.loop control(DontUnroll) -> i32 {
      spirv.Branch ^header(%c0, %first : i32, i32)
    ^header(%i: i32, %partial: i32):
      %again = spirv.ULessThan %i, %limit : i32
      spirv.BranchConditional %again [7, 1], ^body, ^done
    ^body:
      %is_big = spirv.UGreaterThan %partial, %c2 : i32
      %new = spirv.mlir.selection control(DontFlatten) -> i32 {
        spirv.BranchConditional %is_big, ^call, ^mix
      ^call:
        %called = spirv.FunctionCall @helper(%i, %local) : (i32, !spirv.ptr<i32, Function>) -> i32
        spirv.Branch ^join(%called : i32)
      ^mix:
        %mixed = spirv.BitwiseXor %partial, %unknown : i32
        spirv.Branch ^join(%mixed : i32)
      ^join(%joined: i32):
        spirv.mlir.merge %joined : i32
      }
      spirv.Branch ^latch
    ^latch:
      %next = spirv.IAdd %i, %c1 : i32
      spirv.Branch ^header(%next, %new : i32, i32)
    ^done:
      spirv.mlir.merge %partial : i32
    }
    %p_scale = spirv.AccessChain %data[%c1] : !spirv.ptr<!spirv.struct<(i32 [0], vector<4xf32> [16, NonWritable], !spirv.rtarray<i32, stride=4> [32]), Block>, StorageBuffer>, i32 -> !spirv.ptr<vector<4xf32>, StorageBuffer>
    %scale = spirv.Load "StorageBuffer" %p_scale : vector<4xf32>
    %halves = spirv.Constant dense<0.5> : vector<4xf32>
    %product = spirv.FMul %scale, %halves {no_contraction} : vector<4xf32>
    %x = spirv.CompositeExtract %product[3 : i32] : vector<4xf32>
    %precise = spirv.FConvert %x : f32 to f64
    %floor = spirv.GL.Floor %precise : f64
    %whole = spirv.ConvertFToU %floor : f64 to i32
    %total = spirv.IAdd %whole, %sum : i32
    %p_out = spirv.AccessChain %data[%c2, %c0] : !spirv.ptr<!spirv.struct<(i32 [0], vector<4xf32> [16, NonWritable], !spirv.rtarray<i32, stride=4> [32]), Block>, StorageBuffer>, i32, i32 -> !spirv.ptr<i32, StorageBuffer>
    spirv.Store "StorageBuffer" %p_out, %total : i32
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @kernel, @buffer
  spirv.ExecutionMode @kernel "LocalSize", 8, 4, 1
}
