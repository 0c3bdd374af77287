package main

import (
	"context"
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type reconciler struct {
	client.Client
	settings settings
	probe    *probe
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var widget Widget
	if err := r.Get(ctx, request.NamespacedName, &widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	r.probe.countReconcile(widget.Spec.Ordinal)
	switch {
	case r.settings.Mode == "website":
		return ctrl.Result{}, r.reconcileWebsite(ctx, &widget)
	case r.settings.Mode == "converge":
		if err := r.writeChild(ctx, &widget); err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{}, r.writeStatus(ctx, &widget)
	case r.settings.Mode == "backlog" && widget.Spec.Revision > max(1, widget.Status.Revision):
		return ctrl.Result{}, r.writeStatus(ctx, &widget)
	case r.settings.Mode == "backlog":
		time.Sleep(time.Duration(r.settings.ReconcileMs) * time.Millisecond)
	}
	return ctrl.Result{}, nil
}

func (r *reconciler) writeChild(ctx context.Context, widget *Widget) error {
	data := dataOf(widget)
	var child corev1.ConfigMap
	err := r.Get(ctx, client.ObjectKeyFromObject(widget), &child)
	if apierrors.IsNotFound(err) {
		child.ObjectMeta = metav1.ObjectMeta{Namespace: widget.Namespace, Name: widget.Name}
		child.Data = data
		if err := ctrl.SetControllerReference(widget, &child, r.Scheme()); err != nil {
			return err
		}
		return r.Create(ctx, &child)
	}
	if err != nil || maps.Equal(child.Data, data) {
		return err
	}
	child.Data = data
	return r.Update(ctx, &child)
}

func (r *reconciler) writeStatus(ctx context.Context, widget *Widget) error {
	status := WidgetStatus{Revision: widget.Spec.Revision, ConfigMap: widget.Name}
	if widget.Status.Revision == status.Revision && widget.Status.ConfigMap == status.ConfigMap {
		return nil
	}
	widget.Status = status
	if err := r.Status().Update(ctx, widget); err != nil {
		return err
	}
	ctrl.LoggerFrom(ctx).Info("Converged", "revision", status.Revision)
	return nil
}

func dataOf(widget *Widget) map[string]string {
	return map[string]string{
		"message":  widget.Spec.Message,
		"revision": strconv.FormatInt(widget.Spec.Revision, 10),
	}
}
