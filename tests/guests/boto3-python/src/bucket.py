"""Puts an object in a bucket of the server at the config's port."""

import boto3

from trimtab import Context, Kind, Module, Object

Widget: Kind[Object] = Kind("test.trimtab.dev/v1", "Widget")


def module(config: Object) -> Module:
    port = config.get("port", 1)
    made = Module("bucket", egress=[("127.0.0.1", port, "tcp")])

    @made.on.reconcile(Widget, status=True, ignore_status_changes=True)
    def reconcile(cx: Context, widget: Object) -> None:
        keys = {"aws_access_key_id": "id", "aws_secret_access_key": "key"}
        url = f"https://127.0.0.1:{port}"
        s3 = boto3.client("s3", endpoint_url=url, region_name="eu-west-1", **keys)
        # At this path the server answers with no body, as S3 does.
        reply = s3.put_object(Bucket="bytes", Key="0", Body=b"content")
        cx.set_status({"result": reply["ResponseMetadata"]["HTTPHeaders"]["x-request"]})

    return made
