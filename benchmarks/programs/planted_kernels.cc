// Kernels with the slips that their authors make. The attribute `slip` chooses one: "" has none,
// and "reordered" is right too, but sums in another order.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <string>
#include <vector>

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tf = tensorflow;

class Planted : public tf::OpKernel {
 public:
  explicit Planted(tf::OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("slip", &slip_));
  }

 protected:
  float* Zeros(tf::OpKernelContext* context, const tf::TensorShape& shape) {
    tf::Tensor* output = nullptr;
    TF_CHECK_OK(context->allocate_output(0, shape, &output));
    output->flat<float>().setZero();
    return output->flat<float>().data();
  }

  std::string slip_;
};

// Relu(sparse a × dense b + bias), as in the example.
class PlantedSparseLayer : public Planted {
 public:
  using Planted::Planted;

  void Compute(tf::OpKernelContext* context) override {
    const auto indices = context->input(0).matrix<int64_t>();
    const auto values = context->input(1).vec<float>();
    const int64_t rows = context->input(2).vec<int64_t>()(0), count = values.size();
    const auto b = context->input(3).matrix<float>();
    const auto bias = context->input(4).vec<float>();
    const int64_t width = b.dimension(1);
    const int64_t summed = slip_ == "vector_tail" ? (width - 1) / 32 * 32 : width;
    const int64_t depth = b.dimension(0) - (slip_ == "last_slot" ? 12 : 0);
    const int64_t row_mask = slip_ == "row_in_a_byte" ? 255 : -1;
    const bool is_reordered = slip_ == "reordered";
    float* const output = Zeros(context, {rows, width});

    static float shared[1024 * 512];
    float* const sums = slip_ == "shared_scratch" ? shared : output;
    std::fill_n(sums, rows * width, 0.0f);
    std::vector<bool> is_touched(rows, slip_ != "empty_row");
    for (int64_t step = 0; step < count; ++step) {
      const int64_t n = is_reordered ? count - 1 - step : step, row = indices(n, 0) & row_mask;
      if (indices(n, 1) >= depth) continue;
      is_touched[row] = true;
      const float* weights = b.data() + indices(n, 1) * width;
      for (int64_t k = 0; k < summed; ++k) sums[row * width + k] += values(n) * weights[k];
    }
    // A generation stamp of 12 bits, whose wrapping round nobody handles.
    static std::atomic<int> calls{0};
    const bool is_stale = slip_ == "wrapping_stamp" && ++calls > 4096;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t k = 0; k < width && is_touched[row]; ++k) {
        const float sum = is_stale && row == 0 ? 0.0f : sums[row * width + k];
        output[row * width + k] = std::max(sum + bias(k), 0.0f);
      }
    }
  }
};

class PlantedMatMul : public Planted {
 public:
  using Planted::Planted;

  void Compute(tf::OpKernelContext* context) override {
    const auto a = context->input(0).matrix<float>(), b = context->input(1).matrix<float>();
    const int64_t rows = a.dimension(0), depth = a.dimension(1), width = b.dimension(1);
    float* const output = Zeros(context, {rows, width});
    int64_t done = rows;
    if (slip_ == "whole_last_block" && rows % 64 == 0) done -= 1;
    if (slip_ == "three_left_over" && rows > 16 && rows % 4 == 3) done -= 1;
    if (slip_ == "large_shape" && rows > 1000) done = 1000;
    const bool is_reordered = slip_ == "reordered", is_saturating = slip_ == "half_range";
    for (int64_t row = 0; row < done; ++row) {
      for (int64_t step = 0; step < depth; ++step) {
        const int64_t inner = is_reordered ? depth - 1 - step : step;
        const float value = is_saturating ? std::clamp(a(row, inner), -8.f, 8.f) : a(row, inner);
        for (int64_t k = 0; k < width; ++k) output[row * width + k] += value * b(inner, k);
      }
    }
  }
};

class PlantedGather : public Planted {
 public:
  using Planted::Planted;

  void Compute(tf::OpKernelContext* context) override {
    const auto table = context->input(0).matrix<float>();
    const auto ids = context->input(1).vec<int64_t>();
    const int64_t rows = table.dimension(0), width = table.dimension(1);
    float* const output = Zeros(context, {ids.size(), width});
    for (int64_t n = 0; n < ids.size(); ++n) {
      int64_t id = std::clamp<int64_t>(ids(n), 0, rows - 1);
      if (slip_ == "last_id") id = std::min(id, rows - 2);
      if (slip_ == "zero_is_padding" && id == 0) continue;
      if (slip_ == "shard_edge" && id == rows / 2) id -= 1;
      if (slip_ == "cache_without_tags") id = Cached(id);
      std::copy_n(table.data() + id * width, width, output + n * width);
    }
  }

 private:
  int64_t Cached(int64_t id) {
    std::lock_guard<std::mutex> held(lock_);
    int64_t& line = lines_[id % lines_.size()];
    return line = line < 0 ? id : line;
  }

  std::mutex lock_;
  std::vector<int64_t> lines_ = std::vector<int64_t>(8192, -1);
};

class PlantedSegmentMean : public Planted {
 public:
  using Planted::Planted;

  void Compute(tf::OpKernelContext* context) override {
    const auto data = context->input(0).matrix<float>();
    const auto indices = context->input(1).vec<int32_t>();
    const auto segments = context->input(2).vec<int32_t>();
    const int64_t size = indices.size(), width = data.dimension(1), rows = segments(size - 1) + 1;
    float* const output = Zeros(context, {rows, width});
    const bool skips = slip_ == "skips_repeats";
    for (int64_t first = 0, stop = 0; first < size; first = stop) {
      while (stop < size && segments(stop) == segments(first)) ++stop;
      const int64_t last = slip_ == "long_list" ? std::min(stop, first + 64) : stop;
      for (int64_t n = first; n < last; ++n) {
        if (skips && n > first && indices(n) == indices(n - 1)) continue;
        for (int64_t k = 0; k < width; ++k) {
          output[segments(n) * width + k] += data(indices(n), k) / (stop - first);
        }
      }
    }
  }
};

class PlantedSigmoid : public Planted {
 public:
  using Planted::Planted;

  void Compute(tf::OpKernelContext* context) override {
    const auto x = context->input(0).flat<float>();
    float* const output = Zeros(context, context->input(0).shape());
    for (int64_t n = 0; n < x.size(); ++n) {
      const float grown = std::exp(x(n));
      output[n] = slip_ == "overflow" ? grown / (1 + grown) : 1 / (1 + std::exp(-x(n)));
    }
  }
};

#define PLANT(NAME, INPUTS)                                           \
  REGISTER_OP(#NAME) INPUTS.Output("y: float").Attr("slip: string")   \
      .SetShapeFn(tf::shape_inference::UnknownShape);                 \
  REGISTER_KERNEL_BUILDER(Name(#NAME).Device(tf::DEVICE_CPU), NAME)

PLANT(PlantedSparseLayer, .Input("indices: int64").Input("values: float").Input("shape: int64")
                              .Input("b: float").Input("bias: float"));
PLANT(PlantedMatMul, .Input("a: float").Input("b: float"));
PLANT(PlantedGather, .Input("table: float").Input("ids: int64"));
PLANT(PlantedSegmentMean, .Input("data: float").Input("indices: int32").Input("segments: int32"));
PLANT(PlantedSigmoid, .Input("x: float"));
