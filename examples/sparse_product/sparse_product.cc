// Relu(sparse a × dense b + bias) as one kernel. It walks the rows of b, which lie in one piece.

#include <algorithm>

#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace tf = tensorflow;

REGISTER_OP("FusedSparseLayer")
    .Input("a_indices: int64")
    .Input("a_values: float")
    .Input("a_shape: int64")
    .Input("b: float")
    .Input("bias: float")
    .Output("activations: float")
    .SetShapeFn([](tf::shape_inference::InferenceContext* c) {
      c->set_output(0, c->Matrix(c->UnknownDim(), c->Dim(c->input(3), 1)));
      return absl::OkStatus();
    });

class FusedSparseLayer : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* context) override {
    const auto indices = context->input(0).matrix<int64_t>();
    const auto values = context->input(1).vec<float>();
    const int64_t rows = context->input(2).vec<int64_t>()(0);
    const auto b = context->input(3).matrix<float>();
    const auto bias = context->input(4).vec<float>();
    const int64_t depth = b.dimension(0), width = b.dimension(1);
    OP_REQUIRES(context, indices.dimension(0) == values.size() && bias.size() == width,
                absl::InvalidArgumentError("the inputs' shapes do not fit"));

    tf::Tensor* output = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, {rows, width}, &output));
    float* const sums = output->flat<float>().data();
    std::fill_n(sums, rows * width, 0.0f);

    for (int64_t n = 0; n < values.size(); ++n) {
      const int64_t row = indices(n, 0), column = indices(n, 1);
      OP_REQUIRES(context, 0 <= row && row < rows && 0 <= column && column < depth,
                  absl::InvalidArgumentError("an index lies outside the matrix"));
      float* __restrict sum = sums + row * width;
      const float* __restrict weights = b.data() + column * width;
      const float value = values(n);
      for (int64_t k = 0; k < width; ++k) sum[k] += value * weights[k];
    }
    for (float* sum = sums; sum < sums + rows * width; sum += width) {
      for (int64_t k = 0; k < width; ++k) sum[k] = std::max(sum[k] + bias(k), 0.0f);
    }
  }
};

REGISTER_KERNEL_BUILDER(Name("FusedSparseLayer").Device(tf::DEVICE_CPU), FusedSparseLayer);
