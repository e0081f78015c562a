"""From a file, a pipe or a folder of pictures to timed frames."""
