"""An rclpy node that starts the real executables and talks to them over DDS."""

import itertools
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import rclpy
from ament_index_python import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

RELIABLE = QoSProfile(depth=1000)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Only a failing test waits this long.
TIMEOUT = 40
# A match is known to one side before the other.
SETTLE = 0.25
NAMESPACES = (f"/test{number}" for number in itertools.count())


def command(name, *ros_arguments, **parameters):
    """A node's command line. JSON is YAML, so it quotes the values."""
    program = Path(get_package_prefix("scantrack")) / "lib/scantrack" / name
    pairs = [("-p", f"{key}:={json.dumps(value, default=str)}") for key, value in parameters.items()]
    return [program, "--ros-args", *ros_arguments, *itertools.chain(*pairs)]


class Process:
    def __init__(self, command_line, log_path):
        self.log_path = log_path
        with log_path.open("w") as log:
            self.popen = subprocess.Popen(command_line, stdout=log, stderr=subprocess.STDOUT)

    @property
    def log(self):
        return self.log_path.read_text()

    def freeze_when(self, condition):
        """Stops the process at a moment when `condition()` holds."""
        deadline = time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            if condition():
                self.popen.send_signal(signal.SIGSTOP)
                os.waitpid(self.popen.pid, os.WUNTRACED)
                if condition():
                    return
                self.popen.send_signal(signal.SIGCONT)
        raise TimeoutError

    def interrupt(self):
        """Gives the exit status after Ctrl-C."""
        self.popen.send_signal(signal.SIGINT)
        return self.popen.wait(TIMEOUT)


class Client:
    """Everything that it starts shares a fresh namespace. A node must last until the end, and then exit with 0."""

    def __init__(self, folder):
        self.folder, self.namespace = folder, next(NAMESPACES)
        self.processes, self.lasting = [], []
        self.context = rclpy.Context()
        rclpy.init(context=self.context)
        self.node = rclpy.create_node("client", namespace=self.namespace, context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.reports = []
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self.reports.append, 100)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            for process in list(self.lasting):
                self.stop(process)
        finally:
            for process in self.processes:
                process.popen.kill()
                process.popen.wait()
                print(process.log)
            self.node.destroy_node()
            rclpy.shutdown(context=self.context)

    def run(self, name, *ros_arguments, **parameters):
        """Starts an executable that may end by itself."""
        line = command(name, "-r", f"__ns:={self.namespace}", *ros_arguments, **parameters)
        self.processes.append(Process(line, self.folder / f"{len(self.processes)}-{name}.log"))
        return self.processes[-1]

    def start(self, name, *ros_arguments, **parameters):
        self.lasting.append(self.run(name, *ros_arguments, **{"backend": "cpu", "threads": 1, **parameters}))
        return self.lasting[-1]

    def stop(self, process):
        self.lasting.remove(process)
        assert process.popen.poll() is None, "the node ended by itself"
        assert process.interrupt() == 0
        assert "panicked" not in process.log

    def kill(self, process):
        self.lasting.remove(process)
        process.popen.kill()
        process.popen.wait()

    def wait(self, condition):
        """Spins until `condition()` is true, and gives its value."""
        deadline = time.monotonic() + TIMEOUT
        while not (value := condition()):
            assert time.monotonic() < deadline, "timed out"
            assert all(process.popen.poll() is None for process in self.lasting), "a node ended"
            self.executor.spin_once(timeout_sec=0.01)
        return value

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() >= end)

    def exit_status(self, process):
        self.wait(lambda: process.popen.poll() is not None)
        return process.popen.returncode

    def listen(self, kind, topic, qos=RELIABLE):
        """A list that fills with the topic's messages. It comes before the nodes start, so that none is missed."""
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def publisher(self, kind, topic, qos=RELIABLE, subscribers=1):
        """A publisher that its subscribers have found."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.wait(lambda: publisher.get_subscription_count() >= subscribers)
        self.pause(SETTLE)
        return publisher

    def await_publisher(self, topic):
        self.wait(lambda: self.node.count_publishers(f"{self.namespace}/{topic}"))
        self.pause(SETTLE)

    def ask(self, publisher, message, answers):
        """Publishes, and gives the next answer."""
        count = len(answers)
        publisher.publish(message)
        self.wait(lambda: len(answers) > count)
        return answers[count]

    def call(self, kind, service, **request):
        caller = self.node.create_client(kind, service)
        self.wait(caller.service_is_ready)
        response = caller.call_async(kind.Request(**request))
        self.wait(response.done)
        self.node.destroy_client(caller)
        return response.result()

    def status(self, name, condition=lambda _: True):
        """The node's next diagnostics that meet `condition`: its values, with `level`, `message` and `stamp`."""
        self.reports.clear()

        def latest():
            while self.reports:
                report = self.reports.pop(0)
                (status,) = report.status
                values = {pair.key: pair.value for pair in status.values}
                values |= {"level": ord(status.level), "message": status.message, "stamp": report.header.stamp}
                if status.name == f"{self.namespace}/{name}" and condition(values):
                    return values
            return None

        return self.wait(latest)
