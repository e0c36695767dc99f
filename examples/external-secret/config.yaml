# A development store on this machine. Give a real one's https:// URL, and drop allowPlainHttp.
url: http://127.0.0.1:8200
allowPlainHttp: true
mount: secret
