# The defaults of template_cost_node. `scantrack template-cost --config` takes the same file.
# A line that is commented out is also an argument of the launch file; set here, it wins over the argument.
/**:
  ros__parameters:
    # backend: auto     # auto, cuda or cpu; auto takes the CPU, which is faster at this
    threads: 0          # of the CPU back end; 0 for all cores
    # template: ""      # an image, which sets the size of a patch; empty for the 20x10 tube

    # The rest is for the node alone.
    reliability: auto   # follow the publisher; or reliable, or best_effort
    queue_size: 100     # images that may wait; then the oldest is dropped
