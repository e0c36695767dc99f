package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
)

const storageClass = "stand-in"

func (n *node) addStorageClass() error {
	return n.api.apply("/apis/storage.k8s.io/v1/storageclasses/"+storageClass, object{
		"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": object{"name": storageClass},
		"provisioner": "trimtab.dev/stand-in", "allowVolumeExpansion": true,
	})
}

// syncClaims binds each claim, and says that it has the size that it asks for. Nothing enforces that size.
func (n *node) syncClaims() (failure error) {
	var list corev1.PersistentVolumeClaimList
	if err := n.api.get(n.api.path("persistentvolumeclaims"), &list); err != nil {
		return err
	}
	for _, claim := range list.Items {
		path, wanted := n.api.path("persistentvolumeclaims/"+claim.Name), claim.Spec.Resources.Requests
		if claim.Spec.StorageClassName == nil {
			failure = errors.Join(failure, n.api.patch(path, object{"spec": object{"storageClassName": storageClass}}))
		} else if !claim.Status.Capacity.Storage().Equal(*wanted.Storage()) {
			status := corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: wanted}
			failure = errors.Join(failure, n.api.patch(path+"/status", object{"status": status}))
		}
	}
	return failure
}

// folderOf makes the folder of one of a Pod's volumes.
func (n *node) folderOf(pod *corev1.Pod, volume corev1.Volume) (string, error) {
	name := string(pod.UID) + "-" + volume.Name
	if source := volume.PersistentVolumeClaim; source != nil {
		var claim corev1.PersistentVolumeClaim
		if err := n.api.get(n.api.path("persistentvolumeclaims/"+source.ClaimName), &claim); err != nil {
			return "", err
		}
		if claim.DeletionTimestamp != nil && pod.Status.StartTime == nil {
			return "", fmt.Errorf("claim %s is being deleted", claim.Name)
		}
		name = string(claim.UID)
	}
	folder := filepath.Join(n.dir, name)
	return folder, os.MkdirAll(folder, 0o700)
}
