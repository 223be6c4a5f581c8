"""An rclpy node that starts the real executables and talks to them over DDS."""

import itertools
import json
import os
import posixpath
import signal
import subprocess
import time
from pathlib import Path

import rclpy
from ament_index_python import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from messages import stamp_of
from rcl_interfaces.srv import ListParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

RELIABLE = QoSProfile(depth=1000)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OK, WARN, ERROR = range(3)
# Only a failing test waits this long.
TIMEOUT = 40
# A reply to a caller that the node has not yet discovered is lost, so a greeting is repeated this often.
GREETING_PERIOD = 0.3
NAMESPACES = (f"/test{number}" for number in itertools.count())


def command(name, *ros_arguments, **parameters):
    """A node's command line. JSON is YAML, so it quotes the values."""
    program = Path(get_package_prefix("scantrack")) / "lib/scantrack" / name
    pairs = [("-p", f"{key}:={json.dumps(value, default=str)}") for key, value in parameters.items()]
    return [program, "--ros-args", *ros_arguments, *itertools.chain(*pairs)]


class Process:
    def __init__(self, command_line, log_path, name=None):
        self.log_path, self.name = log_path, name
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

    def interrupt(self, number=signal.SIGINT):
        """Gives the exit status after Ctrl-C, or another signal."""
        self.popen.send_signal(number)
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
        self.processes.append(Process(line, self.folder / f"{len(self.processes)}-{name}.log", name))
        return self.processes[-1]

    def start(self, name, *ros_arguments, **parameters):
        self.lasting.append(self.run(name, *ros_arguments, **{"backend": "cpu", "threads": 1, **parameters}))
        return self.lasting[-1]

    def stop(self, process, number=signal.SIGINT):
        self.lasting.remove(process)
        assert process.popen.poll() is None, "the node ended by itself"
        assert process.interrupt(number) == 0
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
        self.meet_nodes()
        return publisher

    def meet_nodes(self):
        """Waits until the lasting nodes and the client know of each other's publishers and subscriptions."""
        for process in self.lasting:
            self.meet(process.name)

    def meet(self, node):
        """Discovery can lag by seconds in one direction alone, and what a node publishes meanwhile is lost. It keeps
        its order, though: a node that can answer a new caller knows the older publishers and subscriptions too."""
        name = posixpath.join(self.namespace, node)
        greeter, greetings = self.node.create_client(ListParameters, f"{name}/list_parameters"), []
        # The other direction: a node's diagnostics are the last publisher that it makes.
        self.wait(lambda: name in self.publishing_nodes("/diagnostics") and greeter.service_is_ready())

        def is_answered():
            if time.monotonic() >= started + len(greetings) * GREETING_PERIOD:
                greetings.append(greeter.call_async(ListParameters.Request()))
            return any(greeting.done() for greeting in greetings)

        started = time.monotonic()
        self.wait(is_answered)
        self.node.destroy_client(greeter)

    def publishing_nodes(self, topic):
        found = self.node.get_publishers_info_by_topic(topic)
        return [posixpath.join(publisher.node_namespace, publisher.node_name) for publisher in found]

    def caller(self, kind, service):
        """A service client that its node can answer."""
        caller = self.node.create_client(kind, service)
        self.wait(caller.service_is_ready)
        self.meet(posixpath.dirname(service))
        return caller

    def ask(self, publisher, message, answers):
        """Publishes, and gives the next answer."""
        count = len(answers)
        publisher.publish(message)
        self.wait(lambda: len(answers) > count)
        return answers[count]

    def call(self, kind, service, **request):
        caller = self.caller(kind, service)
        response = caller.call_async(kind.Request(**request))
        self.wait(response.done)
        self.node.destroy_client(caller)
        return response.result()

    def status(self, name, condition=lambda _: True):
        """The node's next diagnostics that meet `condition`: its values, with `level`, `message` and `stamp`."""
        asked = time.time_ns()

        def latest():
            while self.reports:
                report = self.reports.pop(0)
                (status,) = report.status
                values = {pair.key: pair.value for pair in status.values}
                values |= {"level": ord(status.level), "message": status.message, "stamp": stamp_of(report)}
                if status.name == f"{self.namespace}/{name}" and stamp_of(report) >= asked and condition(values):
                    return values
            return None

        return self.wait(latest)
