"""What the server and the client share: baidu_std, gflags and log lines. No TensorFlow."""
