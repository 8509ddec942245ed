"""Builds the programs in flink/, and gives the commands that run them."""

from pathlib import Path

from harness import ROOT, WORK, Command, cached, measure

SOURCES = ROOT / "bench" / "flink"
SYSTEM_TRUST_STORE = Path("/etc/ssl/certs/java/cacerts")


def copy_jars(to: Path) -> None:
    # conda-forge's JDK knows nothing of the certificates that the system trusts, such as a proxy's.
    trust = [f"-Djavax.net.ssl.trustStore={SYSTEM_TRUST_STORE}"] if SYSTEM_TRUST_STORE.exists() else []
    goal = ["dependency:copy-dependencies", f"-DoutputDirectory={to}"]
    measure(["mvn", "--quiet", *trust, "--file", SOURCES / "pom.xml", *goal])


def flink_command(main_class: str, heap: str) -> Command:
    jars = cached(WORK / "flink-jars", copy_jars) / "*"
    classes = WORK / "flink-classes"
    measure(["javac", "-proc:none", "-cp", jars, "-d", classes, *SOURCES.glob("*.java")])
    return ["java", f"-Xms{heap}", f"-Xmx{heap}", "-XX:+UseParallelGC", "-cp", f"{classes}:{jars}", main_class]
